// How the fleet's nodes are named, and what their reports cannot show.
import { hasOwnPause, isSilent, isStopped, type NodeState } from '../../fleet/node-state.ts';
import { clip, counted, inWholeSeconds } from '../../model/text.ts';

const SHORTEST_ID = 4;
const MOST_NAMED = 10;
/** With more nodes than this in the same trouble, one line names them all. */
const MOST_LINES = 3;

export const NO_AGENT =
  'no agent reports to this fleet. Start the agents with `--reporter nomad`, or give the --kubeconfig or --fleet-namespace that they use.';

export const nameOf = ({ name }: NodeState): string => clip(name, 100);

export function someOf(names: readonly string[]): string {
  const more = names.length - MOST_NAMED;
  return names.slice(0, MOST_NAMED).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

/** What `--node` means. Only an ID may be cut short, since `worker-1` must never mean `worker-10`. */
export function nodeNamed(text: string, nodes: readonly NodeState[], wallMs: number): NodeState {
  const start = text.toLowerCase();
  const matches = [
    nodes.filter(({ key, nodeId }) => key === text && key === nodeId),
    nodes.filter(({ key, name }) => key === text || name === text),
    nodes.filter(({ nodeId }) => start.length >= SHORTEST_ID && nodeId?.startsWith(start)),
  ];
  const [node, ...others] = matches.find(({ length }) => length > 0) ?? [];
  if (!node) throw new Error(`--node: no node with the name or ID "${text}" reports. \`allocgc nodes\` lists them.`);
  if (others.length === 0) return node;
  const each = [node, ...others].map((one) => `${one.key} (${nameOf(one)}${isSilent(one, wallMs) ? ', silent' : ''})`);
  throw new Error(`--node: "${text}" matches ${each.length} nodes: ${someOf(each)}. Give the ID of one.`);
}

/** The value of `--node` that means this node and no other. */
export const handleOf = (node: NodeState, all: readonly NodeState[]): string =>
  all.some((other) => other !== node && [other.name, other.key].includes(node.name)) ? node.key : node.name;

export interface Gap {
  readonly is: 'silent' | 'unreadable' | 'blind' | 'unlisted';
  /** It follows the node's name. */
  readonly message: string;
}

function timeOf(ms = NaN): string | undefined {
  const time = new Date(ms);
  return Number.isNaN(time.getTime()) ? undefined : inWholeSeconds(time.toISOString());
}

/** Safety rule 4: why a node may have leaks that its report does not show. */
export function gapsOf(node: NodeState, wallMs: number): Gap[] {
  const { report, unreadable } = node;
  const { blind: [blind] = [], counts } = report?.status ?? {};
  const gaps: Gap[] = [];
  if (isSilent(node, wallMs)) {
    // The controller's mark is a write too.
    const since = timeOf(node.stale ? Date.parse(report?.status.heartbeat ?? '') : node.writtenAt);
    const gone = node.stale?.reason === 'NodeGone' ? ', and the cluster no longer has this node' : '';
    const why = isStopped(node) ? 'it was stopped' : `it has not reported${since ? ` since ${since}` : ''}`;
    gaps.push({ is: 'silent', message: `is silent: ${why}${gone}` });
  }
  if (unreadable !== undefined) gaps.push({ is: 'unreadable', message: `is unreadable: ${clip(unreadable, 400)}` });
  if (blind) gaps.push({ is: 'blind', message: `is blind: ${clip(`${blind.source}: ${blind.message}`, 1100)}` });
  if (counts && counts.unlisted > 0) {
    const message = `has ${counts.unlisted} more leaks or findings than its report lists. Run \`allocgc get\` on that node`;
    gaps.push({ is: 'unlisted', message });
  }
  return gaps;
}

const OF_MANY: Readonly<Record<Gap['is'], string>> = {
  silent: 'are silent',
  unreadable: 'are unreadable',
  blind: 'are blind',
  unlisted: 'have more leaks or findings than their reports list',
};

/** Empty only if the reports show every leak of these nodes. */
export function gapRemarks(nodes: readonly NodeState[], wallMs: number): string[] {
  const all = nodes.flatMap((node) => gapsOf(node, wallMs).map((gap) => ({ name: nameOf(node), ...gap })));
  const causes = Object.entries(OF_MANY).flatMap(([is, ofMany]) => {
    const gaps = all.filter((gap) => gap.is === is);
    if (gaps.length <= MOST_LINES) return gaps.map(({ name, message }) => `${name} ${message}`);
    return `${gaps.length} nodes ${ofMany}: ${someOf(gaps.map(({ name }) => name))}. \`allocgc nodes\` shows each`;
  });
  return causes.map((cause) => `there may be leaks that are not listed, since ${cause}`);
}

export function pauseRemarks(nodes: readonly NodeState[]): string[] {
  const names = nodes.filter(hasOwnPause).map(nameOf);
  if (names.length === 0) return [];
  const have = names.length === 1 ? 'has a pause of its own' : 'have a pause of their own';
  const end = 'Nothing is removed there until `allocgc resume --fleet --node NAME`.';
  return [`${counted(names.length, 'node')} ${have}: ${someOf(names)}. ${end}`];
}
