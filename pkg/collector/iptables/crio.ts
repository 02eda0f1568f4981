// CRI-O forwards host ports by itself. Each port has two chains, named by a hash of the sandbox's ID and the port.
import { hostAddress } from '../../host/address.ts';
import { groupBy } from '../../model/group.ts';
import type { FirewallRule, HostPortTie, RuleSet } from '../../model/kinds/network.ts';
import { counted } from '../../model/text.ts';
import { crioHash } from '../crio-hash.ts';
import { addressIn, destinationOf, targetOf } from './rule-sets.ts';
import { option, type Saved } from './save.ts';

const OWN_CHAIN = /^(?:KUBE-HP|CRIO-MASQ)-([A-Z2-7]{16})$/;
const SANDBOX_NAME = /^k8s_[^_]+_[^_]+_([0-9a-f-]{32,36})_\d+ hostport \d+$/;
/** Each rule as its chain and its words, without comment and modules. */
const SHAPES = [
  /^KUBE-HOSTPORTS -p \w+ --dport \d+ -j KUBE-HP-\w+$/,
  /^CRIO-HOSTPORTS-MASQ -j CRIO-MASQ-\w+$/,
  /^KUBE-HP-\w+ (?:-d \S+ )?-p \w+ -j DNAT --to-destination \S+$/,
  /^CRIO-MASQ-\w+ -s (\S+) -d \1 -p \w+ --ctorigdstport \d+ --dport \d+ -j MASQUERADE$/,
];

const portIn = (rule: FirewallRule): string | undefined =>
  / hostport (\d+)$/.exec(option(rule, '--comment') ?? '')?.[1];

function isCrios(rule: FirewallRule): boolean {
  const isLeftOut = (word?: string): boolean => word === '-m' || word === '--comment';
  const words = rule.args.filter((word, i) => !isLeftOut(word) && !isLeftOut(rule.args[i - 1]));
  const text = [rule.chain, ...words].join(' ');
  return portIn(rule) !== undefined && !rule.text.includes('\n') && SHAPES.some((shape) => shape.test(text));
}

/** Whether CRI-O gives this name to that port of that sandbox. A pod has three ways to ask for every host address. */
export const isPortOf = ({ hash, port: { port, protocol = '', address } }: HostPortTie, sandbox: string): boolean =>
  (address ? [address] : ['', '0.0.0.0', '::']).some(
    (hostIP) => crioHash(`${sandbox}${port}${protocol.toUpperCase()}${hostIP}`) === hash,
  );

function setOf(firewall: string, hash: string, rules: readonly FirewallRule[], chains: string[]): RuleSet | [] {
  const first = <T>(read: (rule: FirewallRule) => T | undefined): T | undefined =>
    rules.filter(isCrios).map(read).find(Boolean);
  const [number, protocol] = [first(portIn), first((rule) => option(rule, '-p'))];
  if (!number || !protocol) return [];
  const dnat = rules.find((rule) => isCrios(rule) && targetOf(rule) === 'DNAT');
  const port = { port: Number(number), protocol, address: hostAddress(addressIn(dnat && option(dnat, '-d'))) };
  const address = first((rule) => destinationOf(rule) ?? addressIn(option(rule, '-s')));
  const odd = rules.find((rule) => !isCrios(rule));
  return {
    kind: 'iptables',
    id: `${firewall}/KUBE-HP-${hash}`,
    detail: `${counted(rules.length, 'rule')}, port ${number}`,
    step: 'rules',
    ports: dnat && rules.some(({ chain }) => chain === 'KUBE-HOSTPORTS') ? [port] : [],
    firewall,
    tie: { by: 'hostport', hash, port, pod: first((rule) => SANDBOX_NAME.exec(option(rule, '--comment') ?? '')?.[1]) },
    entries: rules.filter(({ chain }) => !chains.includes(chain)),
    chains,
    addresses: address ? [address] : [],
    unreadable:
      odd &&
      `cannot understand a rule of chain ${odd.chain}, which belongs with KUBE-HP-${hash}. Check it, and delete it yourself`,
  };
}

/** Safety rule 8: a set is removed only when each rule in its chains, and each jump to them, has exactly CRI-O's shape. */
export function findHostPortSets(firewall: string, saved: Saved): RuleSet[] {
  const hashIn = (name: string): string[] => OWN_CHAIN.exec(name)?.slice(1) ?? [];
  const chains = groupBy(saved.chains, ({ table, name }) => (table === 'nat' ? hashIn(name) : []));
  if (chains.size === 0) return [];
  const rules = groupBy(saved.rules, (rule) =>
    rule.table === 'nat' ? new Set([rule.chain, targetOf(rule)].flatMap(hashIn)) : [],
  );
  return [...chains].flatMap(([hash, own]) =>
    setOf(
      firewall,
      hash,
      rules.get(hash) ?? [],
      own.map(({ name }) => name),
    ),
  );
}
