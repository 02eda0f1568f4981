// Whether the agents have taken up a command, as far as their reports show.
import { isSilent, type NodeState } from '../../fleet/node-state.ts';
import { isEarlier, type NodeCommand, originText, type Switch, type SwitchName } from '../../model/fleet.ts';
import { ownerKey } from '../../model/owner.ts';
import { clip, counted } from '../../model/text.ts';
import type { Leak } from '../../report/objects.ts';
import { stillKept, whyNotApprovable } from '../approval.ts';
import { nameOf, someOf } from './nodes.ts';

export interface Uptake {
  readonly is: 'takenUp' | 'waiting' | 'refused';
  readonly message?: string;
  /** A later report may show more, so it is worth waiting for. */
  readonly isOpen?: boolean;
}

const TAKEN_UP: Uptake = { is: 'takenUp' };
export const refused = (message: string): Uptake => ({ is: 'refused', message });

export function unanswered(node: NodeState, wallMs: number): Uptake {
  if (isSilent(node, wallMs)) return { is: 'waiting', message: 'it is silent' };
  if (!node.report) return { is: 'waiting', message: 'its report cannot be read' };
  return { is: 'waiting', message: 'it has not answered', isOpen: true };
}

export function switchUptake(name: SwitchName, set: Switch, node: NodeState, wallMs: number): Uptake {
  const { fleet, counts } = node.report?.status ?? {};
  const known = fleet?.[name];
  if (known && !isEarlier(known, set)) {
    if (known.isOn === set.isOn) return TAKEN_UP;
    // An agent obeys a switch that is on, whatever its time.
    if (!set.isOn) return refused(`it has a later ${name}, which was set${clip(originText(known), 400)}`);
  }
  // Every release that reads the fleet's switches also reports this count.
  if (counts && counts.forgotten === undefined)
    return { is: 'waiting', message: `its release does not know the fleet's ${name}, so use --node for it` };
  return unanswered(node, wallMs);
}

const SEE_WHY = 'Run `allocgc history --commands` on that node, or read its log, to see why.';

function approvalUptake(leaks: readonly Leak[]): Uptake {
  const approved = leaks.find(({ status }) => status.approved);
  // Only an approval on an object is kept beside a hold.
  if (approved?.status.hold)
    return refused('an operator holds it. The approval is kept, and counts when that hold ends');
  if (approved) return { is: 'takenUp', message: stillKept(approved) };
  if (leaks.some(({ status }) => status.phase === 'Collected')) return TAKEN_UP;
  const open = leaks.find((leak) => leak.status.phase !== 'Reported' || whyNotApprovable(leak) === undefined);
  if (!open) return { is: 'takenUp', message: 'only a finding is left of it' };
  return refused(`the leak, a hold or a pause has changed. It now shows: ${clip(open.status.message, 1500)}`);
}

/** @param before the node when the command was given, and `node` after its agent has answered */
export function commandUptake(command: NodeCommand, before: NodeState, node: NodeState): Uptake {
  const { action, owner } = command;
  if (!owner) {
    if (!node.report) return { is: 'waiting', message: 'its report cannot be read', isOpen: true };
    if (node.report.status.paused === (action === 'pause')) return TAKEN_UP;
    return refused(`it is ${action === 'pause' ? 'not' : 'still'} paused. ${SEE_WHY}`);
  }
  const leaksOn = ({ leaks }: NodeState): Leak[] =>
    leaks.filter(({ spec }) => ownerKey(spec.owner) === ownerKey(owner));
  const leaks = leaksOn(node);
  const left = leaks.filter(({ status }) => status.phase !== 'Collected');
  if (leaks.length === 0) {
    // On Kubernetes, an agent that refuses a command deletes the object and creates it again.
    const message = 'its report does not list this owner, so it cannot show the result';
    return { is: 'takenUp', message, isOpen: leaksOn(before).length > 0 };
  }
  if (action === 'approve') return approvalUptake(leaks);
  if (action === 'hold' && left.length === 0) return refused('the leak was collected before the hold arrived');
  if (left.every(({ status }) => status.hold === (action === 'hold'))) return TAKEN_UP;
  return refused(`the leak is ${action === 'hold' ? 'not' : 'still'} held. ${SEE_WHY}`);
}

export interface Answer extends Uptake {
  readonly node: NodeState;
}

/** For `-o json`. */
export function answersAsData(answers: readonly Answer[]): Record<Uptake['is'], object[]> {
  const those = (is: Uptake['is']): object[] =>
    answers
      .filter((answer) => answer.is === is)
      .map(({ node, message }) => ({ node: node.name, nodeId: node.nodeId, message }));
  return { takenUp: those('takenUp'), waiting: those('waiting'), refused: those('refused') };
}

/** As `taken up by 2 of 3 agents and 1 of 1 controller`. */
export function uptakeLine(answers: readonly Answer[]): string {
  const shares = ['agent', 'controller'].flatMap((role) => {
    const asked = answers.filter(({ node }) => node.isController === (role === 'controller'));
    const { length } = asked.filter(({ is }) => is === 'takenUp');
    return asked.length > 0 ? `${length} of ${counted(asked.length, role)}` : [];
  });
  return `taken up by ${shares.join(' and ') || '0 agents'}`;
}

const HEADS = { refused: 'refused on', waiting: 'not yet taken up on', takenUp: 'taken up on' };

/** One line for all the nodes that have the same thing to say. */
export function uptakeRemarks(answers: readonly Answer[]): string[] {
  return Object.entries(HEADS).flatMap(([is, head]) => {
    const those = answers.filter((answer) => answer.is === is);
    return [...new Set(those.flatMap(({ message }) => message ?? []))].map((message) => {
      const names = those.filter((answer) => answer.message === message).map(({ node }) => nameOf(node));
      return `${head} ${someOf(names)}: ${message}`;
    });
  });
}
