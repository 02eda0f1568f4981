import { awaitsApproval, type Entry, type Phase, type Status } from '../model/ledger.ts';
import { refOf, type ResourceRef } from '../model/resource.ts';
import type { Cause } from '../model/verdict.ts';
import type { Decision } from './decide.ts';
import type { LeakState } from './leak-state.ts';

const isFinding = ({ phase }: Status): boolean => phase === 'Reported';

function dates(earlier: Status | undefined, phase: Phase, wall: string): Pick<Status, 'firstSeen' | 'since'> {
  return { firstSeen: earlier?.firstSeen ?? wall, since: earlier?.phase === phase ? earlier.since : wall };
}

export function leakStatus(state: LeakState, decision: Decision, entry: Entry | undefined, wall: string): Status {
  const { verdict, shadows, leaked, releases } = state;
  const outages = shadows
    .slice(0, 3)
    .map(({ port, victim }) => `port ${port} still leads to this ${verdict.noun} instead of ${victim.slice(0, 8)}`);
  return {
    phase: decision.phase,
    reason: verdict.reason,
    because: decision.reason,
    message: [...(outages.length > 0 ? outages : [verdict.message]), decision.message].filter(Boolean).join('; '),
    ...dates(
      entry?.statuses.find((status) => !isFinding(status) || awaitsApproval(status)),
      decision.phase,
      wall,
    ),
    resources: leaked.map(refOf),
    shadows: shadows.map(({ port }) => port),
    releases: releases.length > 0 ? releases : undefined,
  };
}

export function findingStatus(
  { reason, message }: Cause,
  resources: readonly ResourceRef[],
  entry: Entry | undefined,
  wall: string,
): Status {
  const earlier = entry?.statuses.find((status) => isFinding(status) && status.reason === reason);
  return {
    phase: 'Reported',
    reason,
    because: 'Finding',
    message,
    ...dates(earlier, 'Reported', wall),
    resources: resources.map(refOf),
    shadows: [],
  };
}

export function collectedStatus(last: Status, removed: readonly ResourceRef[], wall: string): Status {
  return {
    ...last,
    phase: 'Collected',
    because: 'Verified',
    message: 'a fresh look found nothing left to collect',
    since: wall,
    resources: removed,
    shadows: [],
    releases: undefined,
  };
}
