import { createHash } from 'node:crypto';
import type { Ledger, Phase } from '../model/ledger.ts';
import { type CommandsFor, leaksOf } from '../report/leak.ts';
import { LABELS } from '../report/api-group.ts';
import type { Leak } from '../report/objects.ts';
import { printable } from '../model/text.ts';

const MAX_RESOURCES = 100;
/**
 * Under the cap, what needs an operator comes first, and within a phase what has a port. What is gone comes last, since
 * the controller must take a finding that is left out for a possible exemption, and then removes nothing.
 */
const URGENCY: readonly Phase[] = ['Failed', 'Held', 'Confirmed', 'Collecting', 'Suspected', 'Reported', 'Collected'];

/** A node's name as a label's value and an object's name. One that would not do for both gets a hash. */
export function nodeKey(node: string): string {
  if (node.length <= 63 && /^[a-z0-9]+(?:(?:-+|\.)[a-z0-9]+)*$/.test(node)) return node;
  const start = node.toLowerCase().slice(0, 50);
  const words = start.match(/[a-z0-9]+/g) ?? [];
  return [...words, createHash('sha256').update(node).digest('hex').slice(0, 8)].join('-');
}

/** kubectl and the Nomad CLI print much as it comes, so a workload's text is made inert here. */
function inert(leak: Leak): Leak {
  const json = JSON.stringify(leak);
  // A reviver is slow, and few leaks need one. JSON shows a control either as it is, or after a backslash.
  if (!/\\[^"]/.test(json) && printable(json) === json) return JSON.parse(json) as Leak;
  return JSON.parse(json, (_, value: unknown) => (typeof value === 'string' ? printable(value) : value)) as Leak;
}

const asObject = ({ metadata, spec, status, ...kind }: Leak): Leak =>
  inert({
    ...kind,
    metadata: {
      ...metadata,
      labels: { [LABELS.node]: nodeKey(spec.node), [LABELS.source]: spec.owner.source, [LABELS.phase]: status.phase },
    },
    spec,
    status: { ...status, resources: status.resources.slice(0, MAX_RESOURCES) },
  });

/** How a store lists a node's leaks. */
export interface Listing {
  readonly commandsFor: CommandsFor;
  /** An operator has written on its object, so it must keep that. */
  readonly isPinned?: (leak: Leak) => boolean;
  /** Takes the leaks in order of urgency, and returns as many of the first as there is room for. */
  readonly fit: (leaks: readonly Leak[]) => Leak[];
  readonly most: number;
}

/** The leaks that the store should show, and how many leaks and findings are left out. */
export function wantedLeaks(node: string, ledger: Ledger, listing: Listing): { leaks: Leak[]; unlisted: number } {
  const { commandsFor, isPinned, fit, most } = listing;
  const rankOf = (leak: Leak): number => (isPinned?.(leak) ? -1 : URGENCY.indexOf(leak.status.phase));
  // Nearly every healthy node has an idle helper.
  const all = leaksOf(node, ledger, ledger.collected, commandsFor)
    .filter(({ status }) => status.phase !== 'Reported' || status.reason !== 'IdleHelper')
    .map((leak) => ({
      leak,
      rank: rankOf(leak) + (leak.status.ports ? 0 : 0.5),
      age: `${leak.status.firstSeen} ${leak.metadata.name}`,
    }))
    .sort((a, b) => a.rank - b.rank || (a.age < b.age ? -1 : 1))
    .map(({ leak }) => leak);
  const leaks = fit(all.slice(0, most).map(asObject));
  const unlisted = all.slice(leaks.length).filter(({ status }) => status.phase !== 'Collected').length;
  return { leaks, unlisted };
}
