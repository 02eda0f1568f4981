import { type Break } from '../break.ts';

const collector = (name: string) => ({ file: `pkg/collector/nftables/${name}.ts`, tests: 'collector/nftables' });
const network = { file: 'pkg/source/network.ts', tests: 'source/network' };

// prettier-ignore
export const BREAKS: Break[] = [
  { rule: 8, what: 'nftables: a handle from an earlier listing is deleted', ...collector('erase'),
    from: '(fresh.get(set.id) ?? [])', to: 'set.rules' },
  { rule: 1, what: 'nftables: a rule that is newer than the verdict is deleted', ...collector('erase'),
    from: ' && text === rule.text', to: '' },
  { rule: 8, what: 'nftables: a cut ID is believed', ...collector('rule-sets'),
    from: ' && attachmentHash(device, holder) === hash', to: '' },
  { rule: 4, what: 'nftables: without nft there are no rules', ...collector('nftables'),
    from: '({ backend }) => backend', to: '() => false' },
  { rule: 4, what: 'nftables: the tables stay absent during a CNI ADD', ...collector('absence'),
    from: '!holder || finished.has(holder)', to: 'true' },
  { rule: 4, what: 'nftables: built-in code counts as a module that is not loaded', ...collector('absence'),
    from: 'MODULES.every(isModule)', to: 'true' },
  { rule: 4, what: 'nftables: a lease is freed under rules that --collect leaves out', ...network,
    from: '[...(one.vetoedBy ?? []), use]', to: 'one.vetoedBy' },
  { rule: 3, what: "nftables: a rule with no known ID is unused although its address is a stranger's", ...network,
    from: '!addresses.some((address) => holders.has(address))', to: 'true' },
  { rule: 4, what: 'nftables: native rules belong to nobody', ...network, simulated: 'nomad',
    from: 'for (const set of nativeRules)', to: 'for (const set of nativeRules.slice(0, 0))' },
  { rule: 8, what: 'nftables: a source of firewalld is a leak', ...network, file: 'pkg/source/verdicts.ts',
    from: 'source ? leftoverSource(source) : UNUSED', to: 'UNUSED' },
];
