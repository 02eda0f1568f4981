import type { ResourceRef } from '../model/kinds/common.ts';
import { awaitsApproval, type Entry, type Phase, type Status } from '../model/ledger.ts';
import type { Cause, FindingReason, LeakReason } from '../model/reason.ts';
import { refOf } from '../model/resource.ts';
import { labelOf } from '../model/text.ts';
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
    .map(
      ({ port, claim }) =>
        `port ${port} still leads to this ${verdict.noun} instead of ${labelOf(claim.by, claim.workload)}`,
    );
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
  { reason, message }: Cause<FindingReason | LeakReason>,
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
    message: 'allocgc checked again, and nothing is left to collect',
    since: wall,
    resources: removed,
    shadows: [],
    releases: undefined,
  };
}
