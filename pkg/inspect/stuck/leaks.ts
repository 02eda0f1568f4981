// What the agents have reported about a pod. It repeats what each has judged, and decides nothing.
import type { ClusterPod } from '../../cluster/kubernetes/workloads.ts';
import { LEAK_REASONS } from '../../model/reason.ts';
import { ownerLabel, quoted } from '../../model/text.ts';
import { fleetExplanationOf } from '../fleet/explanation.ts';
import { type FleetView, type Listed, listedIn } from '../fleet/recipients.ts';
import { ending, type Obstacle } from './diagnosis.ts';
import { type Lookups, UNREAD } from './lookups.ts';

/** An exempt leak is in the phase of a finding, and keeps its port all the same. */
const isLeak = ({ leak: { status } }: Listed): boolean => LEAK_REASONS.some((reason) => reason === status.reason);
const isLeft = ({ leak }: Listed): boolean => leak.status.phase !== 'Collected';

/** What the agent will do with a leak, and the command that moves it on. */
export function outlookOf(listed: Listed, view: FleetView, lookups: Lookups): string {
  const { when, next } = fleetExplanationOf(listed, view, (words) => lookups.allocgc(words));
  if (next === undefined) return when;
  return when.includes('command below')
    ? when.replace('command below', () => `command ${next}`)
    : `${when} Run ${next}.`;
}

/** A finding gives each remedy after a semicolon. One inside a command does not count, so no command is ever cut. */
const remediesIn = (message: string): string[] =>
  message.split(/\. Also, (?=(?:[^`]*`[^`]*`)*[^`]*$)/).flatMap((part) => /^[^`]*; (.+)$/.exec(part)?.[1] ?? []);

function obstacleOf(listed: Listed, view: FleetView, lookups: Lookups, subject: string): Obstacle {
  const { metadata, spec, status } = listed.leak;
  const leak = metadata.name;
  if (isLeak(listed)) {
    const message = `${subject} has left ${status.brief.resources} on ${spec.node}, as a leak that is ${status.phase}: ${ending(status.message)}`;
    return { reason: 'Leak', message, next: outlookOf(listed, view, lookups), leak };
  }
  const message = `The agent on ${spec.node} reports ${status.reason}: ${ending(status.message)}`;
  const remedies = remediesIn(status.message);
  const next =
    remedies.length > 0
      ? `The agent on ${spec.node} advises: ${remedies.map(ending).join(' Then ')}`
      : `Run \`allocgc explain ${quoted(spec.owner.id)}\` as root on ${spec.node}, which shows more.`;
  return { reason: 'Finding', message, next, leak };
}

/** Every Leak object of a pod of this name, also of one that is gone. */
export const listedFor = (view: FleetView, namespace: string, name: string, uid?: string): Listed[] =>
  listedIn(view.all).filter(
    ({ owner }) =>
      owner.source === 'kubernetes' && (owner.id === uid || (owner.namespace === namespace && owner.name === name)),
  );

/** @param uid that of the pod which has the name now */
export async function leaksOfPod(name: string, uid: string | undefined, lookups: Lookups): Promise<Obstacle[]> {
  const view = await lookups.fleet();
  if (view === UNREAD) return [];
  const subjectOf = ({ owner }: Listed): string =>
    uid === undefined || owner.id === uid ? 'It' : 'An earlier pod of this name';
  return listedFor(view, lookups.namespace, name, uid)
    .filter(isLeft)
    .map((listed) => obstacleOf(listed, view, lookups, subjectOf(listed)));
}

export async function takenPorts({ metadata, spec }: ClusterPod, lookups: Lookups): Promise<Obstacle[]> {
  const wanted = [...spec.containers, ...spec.initContainers].flatMap(({ ports }) =>
    ports.map(({ hostPort }) => hostPort),
  );
  const view = await lookups.fleet();
  if (view === UNREAD) return [];
  return listedIn(view.all)
    .filter(
      (one) => one.leak.spec.node === spec.nodeName && one.owner.id !== metadata.uid && isLeak(one) && isLeft(one),
    )
    .flatMap((listed): Obstacle[] => {
      const { owner, leak } = listed;
      const taken = leak.status.ports?.filter((port) => wanted.includes(port)) ?? [];
      if (taken.length === 0) return [];
      const details = lookups.allocgc(`explain ${quoted(owner.id)} --fleet`);
      const message = `The leak ${ownerLabel(owner)} on ${leak.spec.node} still has the host port ${taken.join(', ')}, so connections may not reach this pod. ${details} shows that leak.`;
      return [{ reason: 'PortTaken', message, next: outlookOf(listed, view, lookups), leak: leak.metadata.name }];
    });
}
