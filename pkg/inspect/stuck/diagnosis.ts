// The answer to "why is this pod or claim stuck?", and how a terminal shows it.
import type { ObjectKind } from '../../cluster/kubernetes/workloads.ts';
import type { Cause } from '../../model/reason.ts';
import { printable } from '../../model/text.ts';
import type { Paint } from '../colour.ts';
import { labelled } from '../table.ts';

/** Programs read these, so none is ever renamed. */
// prettier-ignore
export type ObstacleReason =
  | 'GracePeriod' | 'Finalizer' | 'NodeDeleted' | 'NodeNotReady' | 'Kubelet'
  | 'AgentAbsent' | 'AgentSilent' | 'AgentBlind' | 'Finding' | 'Leak' | 'PortTaken'
  | 'NotScheduled' | 'ContainerWaiting' | 'NotReady'
  | 'ClaimMissing' | 'ClaimPending' | 'ClaimTerminating' | 'ClaimLost' | 'ClaimInUse'
  | 'StrandedAttachment' | 'AttachedElsewhere' | 'NotAttached' | 'NotDetached';

export interface Obstacle extends Cause<ObstacleReason> {
  /** What to do about it, in full sentences. */
  readonly next: string;
  /** The name of the Leak object that it comes from. */
  readonly leak?: string;
}

export interface Warning extends Cause<string> {
  readonly count: number;
  readonly lastSeen: string;
  readonly age: string;
}

export interface Diagnosis {
  readonly kind: ObjectKind;
  readonly namespace: string;
  readonly name: string;
  readonly uid?: string;
  readonly node?: string;
  /** Its phase; or `Terminating`, `Gone`, or `Unknown` when it could not be read. */
  readonly state: string;
  readonly summary: string;
  readonly causes: readonly Obstacle[];
  readonly events: readonly Warning[];
  /** What could not be read or seen, so that there may be more causes. */
  readonly unseen: readonly string[];
  /** Never empty. */
  readonly next: readonly string[];
}

export const referenceTo = ({ kind, name }: Pick<Diagnosis, 'kind' | 'name'>): string =>
  `${kind === 'Pod' ? 'pod' : 'pvc'}/${name}`;

/** Another program's text as the end of a sentence. */
export const ending = (text: string): string => `${text.trim().replace(/\.+$/, '')}.`;

/** What to do about the causes. With none, it must not sound as if all had been checked when it was not. */
export function nextSteps(causes: readonly Obstacle[], unseen: readonly string[]): string[] {
  if (causes.length > 0) return [...new Set(causes.map(({ next }) => next))];
  return unseen.length > 0
    ? ['Nothing that allocgc could see needs to be done. If there is a problem, check what it could not see.']
    : ['Nothing needs to be done.'];
}

export function describeDiagnosis({ summary, node, causes, events, unseen, next }: Diagnosis, paint: Paint): string[] {
  const eventLine = ({ reason, message, count, age }: Warning): string =>
    `${reason}, ${age} ago${count > 1 ? `, ${count} times` : ''}: ${message}`;
  return [
    paint('bold', printable(summary)),
    '',
    ...labelled([
      ['Node', node === undefined ? [] : [printable(node)]],
      ['Cause', causes.map(({ message }) => printable(message))],
      ['Events', events.map(eventLine).map(printable)],
      ['Unseen', unseen.map((line) => paint('yellow', printable(line)))],
      ['Next', next.map((line) => paint('bold', printable(line)))],
    ]),
  ];
}
