// Which nodes get a command about an owner.
import { hasOwnPause, type NodeState } from '../../fleet/node-state.ts';
import type { FleetControl, NodeCommand } from '../../model/fleet.ts';
import { isUuid, type Owner, ownerKey } from '../../model/owner.ts';
import { ownerLabel, quoted } from '../../model/text.ts';
import type { Leak } from '../../report/objects.ts';
import { approvalOf, refusePrefix, whyNotApprovable } from '../approval.ts';
import { ownersNamed } from '../owners.ts';
import { handleOf, nameOf, someOf } from './nodes.ts';

/** The fleet as one command has read it. */
export interface FleetView {
  readonly all: readonly NodeState[];
  /** All of them, or the one that `--node` names. */
  readonly nodes: readonly NodeState[];
  readonly isNarrowed: boolean;
  readonly control: FleetControl;
}

export interface Listed {
  readonly node: NodeState;
  readonly owner: Owner;
  readonly leak: Leak;
}

export interface Addressed {
  readonly node: NodeState;
  readonly command: NodeCommand;
}

export const listedIn = (nodes: readonly NodeState[]): Listed[] =>
  nodes.flatMap((node) => node.leaks.map((leak) => ({ node, owner: leak.spec.owner, leak })));

/** The name of a Leak object, as kubectl prints it, stands for its owner's ID. Any other text is returned as it is. */
export function idOf(text: string, { nodes }: FleetView): string {
  const name = text.replace(/^leaks?(\.allocgc\.dev)?\//, '');
  const listed = listedIn(nodes);
  const named = listed.find(({ leak }) => leak.metadata.name === name);
  return named && !listed.some(({ owner }) => owner.id === text) ? named.owner.id : text;
}

/** Every entry of the one owner whose ID begins with this text. */
export function listedAs(text: string, listed: readonly Listed[]): Listed[] {
  const [match] = ownersNamed(text, [...new Map(listed.map((one) => [one.owner.id, one])).values()]);
  return listed.filter(({ owner }) => owner.id === match?.owner.id);
}

const oncePerNode = (listed: readonly Listed[]): Listed[] => [
  ...new Map(listed.map((one) => [`${one.node.key} ${ownerKey(one.owner)}`, one])).values(),
];

const unlisted = (text: string): string =>
  `no report lists an owner with the ID "${text}". \`allocgc get --fleet -o wide\` lists the IDs.`;

/** What an operator has set that keeps this leak, and the words of the command that ends it. */
export function operatorStop({ node, leak }: Listed, view: FleetView): { why: string; words: string } | undefined {
  const here = `--fleet --node ${quoted(handleOf(node, view.all))}`;
  const { id } = leak.spec.owner;
  if (leak.status.hold || node.waiting.holds.includes(id))
    return { why: 'an operator holds it', words: `release ${quoted(id)} ${here}` };
  if (hasOwnPause(node)) return { why: 'its node is paused', words: `resume ${here}` };
  const isFleetPaused = [view.control, node.report?.status.fleet].some((control) => control?.pause?.isOn);
  return isFleetPaused ? { why: 'the fleet is paused', words: 'resume --fleet' } : undefined;
}

/** Throws if the approval cannot work, or could mean two leaks. */
export function approvalFor(id: string, view: FleetView): Addressed {
  const listed = listedIn(view.nodes);
  refusePrefix(
    id,
    listed.map(({ owner }) => owner),
  );
  const own = listed.filter(({ owner }) => owner.id === id);
  const refusal = ({ owner, node }: Listed, why = ''): Error =>
    new Error(`${ownerLabel(owner)} on ${nameOf(node)} was not approved: ${why}`);
  const [one, ...others] = oncePerNode(own.filter(({ leak }) => whyNotApprovable(leak) === undefined));
  if (!one) {
    const [first, ...more] = own;
    if (!first) throw new Error(unlisted(id));
    const told = more.find(({ node, leak }) => node === first.node && leak.status.phase === 'Collected') ?? first;
    throw refusal(told, whyNotApprovable(told.leak));
  }
  if (others.length > 0) {
    const names = [one, ...others].map(({ node }) => handleOf(node, view.all));
    throw new Error(`${ownerLabel(one.owner)} has a leak on ${someOf(names)}. Choose one with --node.`);
  }
  const stop = operatorStop(one, view);
  if (stop) throw refusal(one, `${stop.why}. Run \`allocgc ${stop.words}\`, then try again.`);
  return { node: one.node, command: approvalOf(one.leak) };
}

/** One for each node that lists the owner. A report lists no live allocation, so that takes `--node` and a full ID. */
export function holdsFor(action: 'hold' | 'release', text: string, view: FleetView): Addressed[] {
  const own = listedAs(text, listedIn(view.nodes));
  const left = own.filter(({ leak }) => leak.status.phase !== 'Collected');
  const isUnlistedAllocation = isUuid(text) && !own.some(({ owner }) => owner.id === text);
  const [node] = view.nodes;
  if (view.isNarrowed && node && isUnlistedAllocation)
    return [{ node, command: { action, owner: { source: 'nomad', id: text } } }];
  if (!own[0] || isUnlistedAllocation)
    throw new Error(`${unlisted(text)} For an allocation that is not a leak, give --node and its full ID.`);
  if (left.length === 0) throw new Error(`${ownerLabel(own[0].owner)} has been collected already`);
  return oncePerNode(left).map((one) => ({ node: one.node, command: { action, owner: one.owner } }));
}
