import { type Break } from '../break.ts';

const hostPorts = (file: string) => ({ file: `pkg/${file}.ts`, tests: 'source/host-ports' });
const layouts = (file: string) => ({ file: `pkg/${file}.ts`, tests: 'source/kubernetes/distributions' });

// prettier-ignore
export const BREAKS: Break[] = [
  { rule: 8, what: "CRI-O: a chain with somebody else's rule is removed", ...hostPorts('collector/iptables/crio'),
    from: 'rules.find((rule) => !isCrios(rule))', to: 'rules.at(rules.length)' },
  { rule: 3, what: 'CRI-O: chains with no known ID are unused whoever holds their address', ...hostPorts('source/host-ports'),
    from: 'users.every(({ holder }) => isAnotherPod(holder))', to: 'true' },
  { rule: 4, what: 'CRI-O: its rules belong to nobody', ...hostPorts('source/network'), simulated: 'kubernetes',
    from: 'byHolder.push(...hostPorts.held);', to: '' },
  { rule: 3, what: "CRI-O: an element is deleted under its address's next holder", ...hostPorts('collector/nftables/crio'),
    from: 'vetoedBy: addresses.map(addressUse),', to: '' },
  { rule: 8, what: 'CRI-O: a key from an earlier listing is deleted', ...hostPorts('collector/nftables/crio'),
    from: '(fresh.get(id) ?? [])', to: 'elements' },
  { rule: 3, what: 'the lock of a configured lease directory is not taken', ...layouts('collector/ipam/ipam'),
    from: 'lockAll(networks()', to: 'lockAll(networksOn(host)' },
  { rule: 4, what: 'without iptables there are no rules', ...layouts('collector/iptables/no-tool'),
    from: 'if (sign) {', to: 'if (false) {' },
  { rule: 4, what: "the mounts in the kubelet's own namespace are not seen", ...layouts('host/mounts'),
    from: '!originals.get(keyOf(mount))?.pop()', to: 'false' },
];
