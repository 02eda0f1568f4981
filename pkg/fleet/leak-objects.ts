import { createHash } from 'node:crypto';
import type { Ledger, Phase } from '../model/ledger.ts';
import { leaksOf } from '../report/leak.ts';
import { LABELS, type Leak } from '../report/objects.ts';
import { printable } from '../model/text.ts';
import type { Stored } from './store.ts';

const MAX_RESOURCES = 100;
/** Under the cap, what needs an operator comes first. */
const URGENCY: readonly Phase[] = ['Failed', 'Held', 'Confirmed', 'Collecting', 'Suspected', 'Collected', 'Reported'];

/** A node's name as a label's value and an object's name. One that would not do for both gets a hash. */
export function nodeKey(node: string): string {
  if (node.length <= 63 && /^[a-z0-9]+(?:(?:-+|\.)[a-z0-9]+)*$/.test(node)) return node;
  const start = node.toLowerCase().slice(0, 50);
  const words = start.match(/[a-z0-9]+/g) ?? [];
  return [...words, createHash('sha256').update(node).digest('hex').slice(0, 8)].join('-');
}

/** kubectl prints much as it comes, so a workload's text is made inert here. */
const inert = (leak: Leak): Leak =>
  JSON.parse(JSON.stringify(leak), (_, value: unknown) =>
    typeof value === 'string' ? printable(value) : value,
  ) as Leak;

/** While a hold is in force, `spec.hold` is left out, so that setting it to false is a change. */
const asObject = ({ metadata, spec, status, ...kind }: Leak): Leak =>
  inert({
    ...kind,
    metadata: {
      ...metadata,
      labels: { [LABELS.node]: nodeKey(spec.node), [LABELS.source]: spec.owner.source, [LABELS.phase]: status.phase },
    },
    spec: { ...spec, approved: false, hold: status.hold ? undefined : false },
    status: { ...status, resources: status.resources.slice(0, MAX_RESOURCES) },
  });

/** The Leak objects that should exist, and how many leaks and findings go without one. */
export function wantedLeaks(
  node: string,
  ledger: Ledger,
  present: ReadonlyMap<string, Stored<Leak>>,
  most: number,
): { leaks: Leak[]; unlisted: number } {
  const rankOf = ({ metadata, status }: Leak): number => {
    const { approved, hold } = present.get(metadata.name)?.spec ?? {};
    return approved === true || hold === true ? -1 : URGENCY.indexOf(status.phase);
  };
  // Nearly every healthy node has an idle helper.
  const all = leaksOf(node, ledger, ledger.collected, nodeKey(node))
    .filter(({ status }) => status.phase !== 'Reported' || status.reason !== 'IdleHelper')
    .map((leak) => ({ leak, rank: rankOf(leak), age: `${leak.status.firstSeen} ${leak.metadata.name}` }))
    .sort((a, b) => a.rank - b.rank || (a.age < b.age ? -1 : 1))
    .map(({ leak }) => leak);
  const unlisted = all.slice(most).filter(({ status }) => status.phase !== 'Collected').length;
  return { leaks: all.slice(0, most).map(asObject), unlisted };
}
