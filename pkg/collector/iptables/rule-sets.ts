import { hash } from 'node:crypto';
import { canonicalAddress, hostAddress, inSubnet } from '../../host/address.ts';
import { groupBy } from '../../model/group.ts';
import type { Port } from '../../model/kinds/common.ts';
import type { FirewallRule, RuleSet, Tie } from '../../model/kinds/network.ts';
import { addressUse } from '../../model/use.ts';
import { option, type Saved } from './save.ts';

const PRIVATE_CHAIN = /^CNI-(?:[0-9a-f]{24}|DN-[0-9a-f]{21})$/;
const COMMENT = /^(dnat )?name: "([^"\\\p{Cc}]+)" id: "([\w.-]+)"$/u;
const FORWARD = /^(?:-s (\S+)\/(?:32|128)|-d (\S+)\/(?:32|128) -m conntrack --ctstate RELATED,ESTABLISHED) -j ACCEPT$/;

/** The masquerade chain and the port chain of an attachment. */
export function chainNames(network: string, holder: string): [string, string] {
  const digest = hash('sha512', network + holder);
  return [`CNI-${digest.slice(0, 24)}`, `CNI-DN-${digest.slice(0, 21)}`];
}

export const targetOf = (rule: FirewallRule): string => option(rule, '-j') ?? option(rule, '-g') ?? '';
export const addressIn = (text: string | undefined): string | undefined =>
  text === undefined ? undefined : canonicalAddress(text.replace(/\/.*/s, ''));
const count = (n: number): string => `${n} ${n === 1 ? 'rule' : 'rules'}`;

interface Attachment {
  readonly network: string;
  readonly holder: string;
  readonly names: readonly string[];
  readonly entries: FirewallRule[];
}

/** Safety rule 8: only what has exactly the plugins' shape belongs to a set. Shared chains and all other rules do not. */
export function findRuleSets(firewall: string, saved: Saved): RuleSet[] {
  const nat = saved.rules.filter(({ table }) => table === 'nat');
  const attachments = findAttachments(nat);
  const entries = new Set(attachments.flatMap((attachment) => attachment.entries));
  const foreignTargets = new Set(nat.filter((rule) => !entries.has(rule)).map(targetOf));
  const free = new Set(
    saved.chains.flatMap(({ table, name }) =>
      table === 'nat' && PRIVATE_CHAIN.test(name) && !foreignTargets.has(name) ? [name] : [],
    ),
  );
  const inside = groupBy(nat, ({ chain }) => [chain]);
  const rulesIn = (chains: readonly string[]): FirewallRule[] =>
    ([] as FirewallRule[]).concat(...chains.map((chain) => inside.get(chain) ?? []));

  const ruleSet = (name: string, tie: Tie, jumps: readonly FirewallRule[], chains: readonly string[]): RuleSet => {
    const inner = rulesIn(chains);
    const ports = forwardedPorts(rulesIn(jumps.map(targetOf)));
    const addresses = [...jumps.map((jump) => addressIn(option(jump, '-s'))), ...inner.map(destinationOf)];
    const forwarded = [...new Set(ports.map(({ port }) => `, port ${port}`))].join('');
    return {
      kind: 'iptables',
      id: `${firewall}/${name}`,
      detail: count(jumps.length + inner.length) + forwarded,
      step: 'rules',
      ports,
      firewall,
      tie,
      entries: jumps,
      chains,
      addresses: [...new Set(addresses.filter((address) => address !== undefined))],
    };
  };

  const named = attachments.flatMap(({ network, holder, names, entries: jumps }) => {
    const chains = names.filter((name) => free.delete(name));
    if (jumps.length + chains.length === 0) return [];
    return [ruleSet(`${network}/${holder}`, { by: 'comment', network, holder }, jumps, chains)];
  });
  const stray = [...free].map((chain) => ruleSet(chain, { by: 'chain', chain }, [], [chain]));
  return [...named, ...stray, ...forwardSets(firewall, saved)];
}

function findAttachments(nat: readonly FirewallRule[]): Attachment[] {
  const attachments = new Map<string, Attachment>();
  for (const rule of nat) {
    const comment = option(rule, '--comment');
    if (comment === undefined) continue;
    const [, dnat, network, holder] = COMMENT.exec(comment) ?? [];
    if (!network || !holder) continue;
    const key = `${network} ${holder}`;
    const attachment = attachments.get(key) ?? { network, holder, names: chainNames(network, holder), entries: [] };
    const chain = attachment.names[dnat ? 1 : 0];
    const isEntry =
      rule.chain === (dnat ? 'CNI-HOSTPORT-DNAT' : 'POSTROUTING') &&
      targetOf(rule) === chain &&
      !rule.text.includes('\n');
    if (isEntry) attachment.entries.push(rule);
    if (isEntry || rule.chain === chain) attachments.set(key, attachment);
  }
  return [...attachments.values()];
}

export const destinationOf = (rule: FirewallRule): string | undefined =>
  addressIn(option(rule, '--to-destination')?.replace(/^\[(.*)\]:\d+$|^([\d.]+):\d+$/, '$1$2'));

/** The host address of a port shows only inside the chain, not on the jump. */
function forwardedPorts(rules: readonly FirewallRule[]): Port[] {
  return [...new Set(rules)]
    .filter((rule) => targetOf(rule) === 'DNAT')
    .map((rule) => ({
      port: Number(option(rule, '--dport')),
      protocol: option(rule, '-p'),
      address: hostAddress(addressIn(option(rule, '-d'))),
    }))
    .filter(({ port }) => Number.isInteger(port));
}

/** The subnets of CNI networks, as their masquerade chains and the firewall plugin's admin chain show them. */
function subnetsIn(rules: readonly FirewallRule[]): string[] {
  const admin = new Set(rules.filter(({ chain }) => chain === 'CNI-FORWARD').map(targetOf));
  const subnets = rules.flatMap((rule) =>
    (PRIVATE_CHAIN.test(rule.chain) || (admin.has(rule.chain) && option(rule, '-o'))) && targetOf(rule) === 'ACCEPT'
      ? (option(rule, '-d') ?? [])
      : [],
  );
  return [...new Set(subnets)];
}

/** The firewall plugin's two accept rules for each address, which carry no comment. */
function forwardSets(firewall: string, { rules }: Saved): RuleSet[] {
  const byAddress = groupBy(rules, ({ table, chain, text }) => {
    const match = table === 'filter' && chain === 'CNI-FORWARD' ? FORWARD.exec(text) : null;
    const address = canonicalAddress(match?.[1] ?? match?.[2] ?? '');
    return address ? [address] : [];
  });
  let subnets: string[] | undefined;
  const isInSubnet = (address: string): boolean =>
    (subnets ??= subnetsIn(rules)).some((cidr) => inSubnet(address, cidr));
  return [...byAddress].map(([address, entries]) => ({
    kind: 'iptables',
    id: `${firewall}/CNI-FORWARD/${address}`,
    detail: count(entries.length),
    step: 'rules',
    vetoedBy: [addressUse(address)],
    firewall,
    tie: {
      by: 'address',
      address,
      doubtful: entries.every(({ args }) => args[0] === '-s') && !isInSubnet(address),
    },
    entries,
    chains: [],
    addresses: [address],
  }));
}
