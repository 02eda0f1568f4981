// The commands that go to single nodes.
import type { NodeState } from '../../../pkg/fleet/node-state.ts';
import type { Receipt } from '../../../pkg/fleet/store.ts';
import { gapRemarks, nameOf, someOf } from '../../../pkg/inspect/fleet/nodes.ts';
import { type Addressed, approvalFor, type FleetView, holdsFor, idOf } from '../../../pkg/inspect/fleet/recipients.ts';
import { type Answer, commandUptake, refused, unanswered } from '../../../pkg/inspect/fleet/uptake.ts';
import type { NodeCommand, Origin } from '../../../pkg/model/fleet.ts';
import { groupBy } from '../../../pkg/model/group.ts';
import { ownerLabel } from '../../../pkg/model/text.ts';
import { messageOf } from '../../../pkg/model/verdict.ts';
import { fleetWarnings } from '../../../pkg/report/advice.ts';
import { type Fleet, type Invocation, printRemarks } from '../invocation.ts';
import { awaitAnswers, fleetOrigin, type Outcome, printOutcomes } from './answers.ts';
import { noAgentRemarks, readFleet } from './reading.ts';

const DONE = { approve: 'approved', hold: 'held', release: 'released', pause: 'paused', resume: 'resumed' };

/** The receipt of each node, or why its commands could not be stored. */
type Receipts = ReadonlyMap<NodeState, Receipt | string>;

/** One node's failure must not keep a hold from the others. Throws if every node fails. */
async function sendAll({ store }: Fleet, addressed: readonly Addressed[], origin: Origin): Promise<Receipts> {
  const receipts = new Map<NodeState, Receipt | string>();
  for (const node of new Set(addressed.map((one) => one.node))) {
    const commands = addressed.filter((one) => one.node === node).map(({ command }) => command);
    receipts.set(node, await store.send(node, commands, origin).catch(messageOf));
  }
  const failures = [...receipts.values()].filter((receipt) => typeof receipt === 'string');
  if (failures.length === receipts.size) throw new Error(failures[0]);
  return receipts;
}

function answerTo(
  { node, command }: Addressed,
  receipts: Receipts,
  later: readonly NodeState[],
  wallMs: number,
): Answer {
  const [receipt, now] = [receipts.get(node), later.find(({ key }) => key === node.key)];
  if (typeof receipt === 'string') return { node, ...refused(receipt) };
  return { node, ...(now && receipt?.(now) ? commandUptake(command, node, now) : unanswered(now ?? node, wallMs)) };
}

function outcomeOf({ action, owner }: NodeCommand, origin: Origin, answers: readonly Answer[]): Outcome {
  const accepting = answers.filter(({ is }) => is !== 'refused');
  const nodes = someOf((accepting.length > 0 ? accepting : answers).map(({ node }) => nameOf(node)));
  const done = `${accepting.length > 0 ? '' : 'not '}${DONE[action]}`;
  return {
    title: owner ? `${ownerLabel(owner)} ${done} on ${nodes}` : `${nodes} ${done}`,
    name: owner?.id ?? nodes,
    facts: { command: action, owner, ...origin },
    answers,
  };
}

async function send(call: Invocation, fleet: Fleet, address: (view: FleetView) => Addressed[]): Promise<number> {
  const [origin, view] = await Promise.all([fleetOrigin(call, fleet), readFleet(call, fleet)]);
  let addressed: Addressed[];
  try {
    const keyOf = ({ node, command }: Addressed): string => JSON.stringify([node.key, command]);
    addressed = [...new Map(address(view).map((one) => [keyOf(one), one])).values()];
  } catch (error) {
    // The owner may be on a node whose report does not show it.
    printRemarks([...noAgentRemarks(view), ...gapRemarks(view.nodes, fleet.clock.wall())]);
    throw error;
  }
  const receipts = await sendAll(fleet, addressed, origin);
  const answers = (some: readonly Addressed[], nodes: readonly NodeState[]): Answer[] =>
    some.map((one) => answerTo(one, receipts, nodes, fleet.clock.wall()));
  const later = (await awaitAnswers(fleet, (nodes) => answers(addressed, nodes))) ?? [];
  const byOwner = [...groupBy(addressed, ({ command }) => [command.owner?.id ?? '']).values()];
  const outcomes = byOwner.flatMap((some) => (some[0] ? outcomeOf(some[0].command, origin, answers(some, later)) : []));
  const status = printOutcomes(call, outcomes);
  printRemarks(fleetWarnings(view.control));
  return status;
}

export const approve = (call: Invocation, fleet: Fleet): Promise<number> =>
  send(call, fleet, (view) => call.owners.map((text) => approvalFor(idOf(text, view), view)));

export const hold = (call: Invocation, fleet: Fleet): Promise<number> =>
  send(call, fleet, (view) => call.owners.flatMap((text) => holdsFor('hold', idOf(text, view), view)));

export const release = (call: Invocation, fleet: Fleet): Promise<number> =>
  send(call, fleet, (view) => call.owners.flatMap((text) => holdsFor('release', idOf(text, view), view)));

/** For the node that `--node` names. */
export const setNodePause = (call: Invocation, fleet: Fleet, action: 'pause' | 'resume'): Promise<number> =>
  send(call, fleet, ({ nodes }) => nodes.map((node) => ({ node, command: { action } })));
