import { createHash } from 'node:crypto';
import { z } from 'zod';
import { canonicalAddress } from '../../host/address.ts';
import { groupBy } from '../../model/group.ts';
import type { NativeRule, NativeRuleSet, NativeTable, NativeTie } from '../../model/kinds/network.ts';
import { counted } from '../../model/text.ts';
import { shapeFor } from '../shape.ts';
import type { ListedRule } from './tables.ts';

const CONTAINER_ID = /^[a-zA-Z0-9][\w.-]*$/;
const MASQUERADE_COMMENT = /^([0-9a-f]{16})-([0-9a-f]{16}), net: ([\w.-]+)(?:, if: ([^ ]+), id: ([\w.-]*))?/;
const MAX_COMMENT_BYTES = 128;

const hashOf = (text: string): string => createHash('sha512').update(text).digest('hex').slice(0, 16);

/** The second half of the hash that begins a masquerade rule's comment. */
export const attachmentHash = (device: string, holder: string): string => hashOf(`${device}:${holder}`);

const statement = z.union([
  z
    .object({
      match: z.object({
        op: z.string(),
        left: z.object({ payload: z.object({ protocol: z.string(), field: z.string() }) }),
        right: z.union([z.string(), z.number(), z.object({ prefix: z.unknown() }).transform(() => 'subnet')]),
      }),
    })
    .transform(({ match: { op, left, right } }) => `${left.payload.protocol} ${left.payload.field} ${op} ${right}`),
  z
    .object({ dnat: z.object({ addr: z.string(), port: z.number() }) })
    .transform(({ dnat }) => `dnat ${dnat.addr} ${dnat.port}`),
  z.object({ masquerade: z.null() }).transform(() => 'masquerade'),
  z.object({ continue: z.null() }).transform(() => 'continue'),
]);

const FORWARD =
  /^(?:ip6? daddr == (?<host>\S+) )?(?<protocol>tcp|udp|sctp) dport == (?<port>\d+) dnat (?<address>\S+) \d+$/;
const HAIRPIN = /^ip6? saddr == \S+ ip6? daddr == (?<address>\S+) masquerade$/;
const OUTBOUND = /^ip6? saddr == (?<address>\S+) ip6? daddr != \S+ masquerade$/;
const MARKER = /^ip6? daddr == (?<address>\S+) continue$/;

/** What the plugins write for one workload, by table and chain. Every other chain is shared. */
const SHAPES = new Map([
  ['cni_hostport hostports', FORWARD],
  ['cni_hostport hostip_hostports', FORWARD],
  ['cni_hostport masquerading', HAIRPIN],
  ['cni_plugins_masquerade masq_checks', OUTBOUND],
]);

/** A rule that does nothing. It records an address whose flows have yet to be deleted. */
export function markerFor(address: string): object[] {
  const payload = { protocol: address.includes(':') ? 'ip6' : 'ip', field: 'daddr' };
  return [{ match: { op: '==', left: { payload }, right: address } }, { continue: null }];
}

function ruleOf(
  { chain, handle, comment = '', expr }: ListedRule,
  shape: RegExp,
  words: z.ZodType<string>,
): NativeRule | undefined {
  const text = expr.map((one) => words.safeParse(one).data ?? '?').join(' ');
  const parts = (shape.exec(text) ?? MARKER.exec(text))?.groups ?? {};
  const address = canonicalAddress(parts.address ?? '');
  const host = canonicalAddress(parts.host ?? '');
  if (!address || (parts.host && !host)) return undefined;
  const forwards = parts.port ? { port: Number(parts.port), protocol: parts.protocol, address: host } : undefined;
  return { chain, handle, comment, text, address, forwards, isMarker: MARKER.test(text) };
}

/** The plugin cuts a long comment, so what it shows of an ID is believed only when the hash agrees. */
function masqueradeTie(comment: string): NativeTie | undefined {
  // Every runtime calls a workload's first interface eth0.
  const [, networkHash, hash, name = '', device = 'eth0', holder] = MASQUERADE_COMMENT.exec(comment) ?? [];
  if (!hash) return undefined;
  const network = hashOf(name) === networkHash ? name : undefined;
  if (network && holder && attachmentHash(device, holder) === hash) return { by: 'comment', network, holder };
  // A cut inside a character is read as U+FFFD, which takes up to two bytes more.
  const bytes = Buffer.byteLength(comment);
  const isCut = bytes === MAX_COMMENT_BYTES || (bytes > MAX_COMMENT_BYTES && comment.endsWith('\ufffd'));
  return isCut ? { by: 'hash', network, device, hash } : undefined;
}

function tieOf({ table }: NativeTable, comment: string): NativeTie | undefined {
  if (table !== 'cni_hostport') return masqueradeTie(comment);
  return CONTAINER_ID.test(comment) ? { by: 'comment', holder: comment } : undefined;
}

const translates = ({ expr }: ListedRule): boolean =>
  expr.some((one) => one instanceof Object && ('dnat' in one || 'masquerade' in one));

/** Safety rule 4: a later release of the plugins may have written it, so it keeps its workload's lease. */
function unknownShape(place: NativeTable, { chain, handle }: ListedRule, tie: NativeTie): NativeRuleSet {
  const detail = `rule ${handle} in chain ${chain} of table ${place.family} ${place.table}`;
  const unreadable = `cannot understand ${detail}. Check it, and delete it yourself`;
  const id = `${place.family}/${place.table}/${chain}/${handle}`;
  return { kind: 'nftables', id, detail, step: 'rules', place, tie, rules: [], addresses: [], unreadable };
}

/** Safety rule 8: only a rule with exactly the plugins' chain, shape and comment is ever removed. */
export function findRuleSets(place: NativeTable, listed: readonly ListedRule[]): NativeRuleSet[] {
  const unknown: NativeRuleSet[] = [];
  const words = shapeFor(statement, listed.length);
  const understood = listed.flatMap((one) => {
    const shape = SHAPES.get(`${place.table} ${one.chain}`);
    const tie = shape && tieOf(place, one.comment ?? '');
    const rule = tie && ruleOf(one, shape, words);
    if (tie && !rule && translates(one)) unknown.push(unknownShape(place, one, tie));
    return rule ?? [];
  });
  const sets = [...groupBy(understood, ({ comment }) => [comment])].flatMap(([comment, rules]): NativeRuleSet | [] => {
    const tie = tieOf(place, comment);
    if (!tie) return [];
    const ports = rules.flatMap(({ forwards }) => forwards ?? []);
    return {
      kind: 'nftables',
      id: `${place.family}/${place.table}/${comment.replace(/,.*/s, '')}`,
      detail: counted(rules.length, 'rule') + [...new Set(ports.map(({ port }) => `, port ${port}`))].join(''),
      step: 'rules',
      ports,
      place,
      tie,
      rules,
      addresses: [...new Set(rules.map(({ address }) => address))],
    };
  });
  return [...sets, ...unknown];
}
