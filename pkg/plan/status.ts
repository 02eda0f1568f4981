import type { ResourceRef } from '../model/kinds/common.ts';
import { awaitsApproval, type Entry, type Phase, type Status } from '../model/ledger.ts';
import type { Cause, FindingReason, LeakReason } from '../model/reason.ts';
import { hostPortsOf, refOf, type Resource } from '../model/resource.ts';
import { labelOf } from '../model/text.ts';
import type { Decision } from './decide.ts';
import type { LeakState } from './leak-state.ts';
import type { Shadow } from './ports.ts';

/** The wall clock and the ledger's drift apart, and each new due time costs a write to the fleet's store. */
const DUE_DRIFT_MS = 5000;

const isFinding = ({ phase }: Status): boolean => phase === 'Reported';

function portsOf(resources: readonly Resource[]): number[] | undefined {
  const ports = new Set(resources.flatMap(hostPortsOf).map(({ port }) => port));
  return ports.size > 0 ? [...ports] : undefined;
}

function dates(earlier: Status | undefined, phase: Phase, wall: string): Pick<Status, 'firstSeen' | 'since'> {
  return { firstSeen: earlier?.firstSeen ?? wall, since: earlier?.phase === phase ? earlier.since : wall };
}

function dueAt({ graceLeftMs }: LeakState, earlier: Status | undefined, wall: string): string | undefined {
  const dueMs = Date.parse(wall) + graceLeftMs;
  const isSame = Math.abs(dueMs - Date.parse(earlier?.dueAt ?? '')) <= DUE_DRIFT_MS;
  // A pod may ask for a termination period that ends after the last date that Kubernetes accepts.
  return isSame ? earlier?.dueAt : dueMs < Date.UTC(9999) ? new Date(dueMs).toISOString() : undefined;
}

export function leakStatus(state: LeakState, decision: Decision, entry: Entry | undefined, wall: string): Status {
  const { verdict, shadows, leaked, releases } = state;
  const outage = ({ port, claim }: Shadow): string =>
    `port ${port} still leads to this ${verdict.noun} instead of ${labelOf(claim.by, claim.workload)}`;
  const facts = shadows.length > 0 ? shadows.slice(0, 3).map(outage) : [verdict.message];
  const earlier = entry?.statuses.find((status) => !isFinding(status) || awaitsApproval(status));
  const blocks = shadows.flatMap(({ port, claim: { owner } }) => (owner ? [{ port, owner }] : []));
  return {
    phase: decision.phase,
    reason: verdict.reason,
    because: decision.reason,
    message: [...facts, decision.message].filter(Boolean).join('; '),
    ...dates(earlier, decision.phase, wall),
    dueAt: decision.phase === 'Suspected' ? dueAt(state, earlier, wall) : undefined,
    resources: leaked.map(refOf),
    shadows: shadows.map(({ port }) => port),
    blocks: blocks.length > 0 ? blocks : undefined,
    ports: portsOf(leaked),
    releases: releases.length > 0 ? releases : undefined,
  };
}

export function findingStatus(
  { reason, message }: Cause<FindingReason | LeakReason>,
  resources: readonly Resource[],
  entry: Entry | undefined,
  wall: string,
): Status {
  const earlier = entry?.statuses.find((status) => isFinding(status) && status.reason === reason);
  const times = dates(earlier, 'Reported', wall);
  return {
    phase: 'Reported',
    reason,
    because: 'Finding',
    message,
    ...times,
    resources: resources.map(refOf),
    shadows: [],
    ports: portsOf(resources),
  };
}

/** A leak that is exempt, or has only kinds that are not collected, is shown as a finding. */
export function uncollectedStatus(state: LeakState, entry: Entry | undefined, wall: string): Status {
  const { verdict, leaked, held, partlyHeld, releases } = state;
  const message = [verdict.message, (held ?? partlyHeld[0])?.message].filter(Boolean).join('; ');
  const status = findingStatus({ reason: verdict.reason, message }, leaked, entry, wall);
  const heldBy = held?.reason === 'Exempt' ? held.reason : partlyHeld[0]?.reason;
  return { ...status, heldBy, releases: releases.length > 0 ? releases : undefined };
}

export function collectedStatus(last: Status, resources: readonly ResourceRef[], since: string): Status {
  const message = 'allocgc checked again, and nothing is left to collect';
  return {
    ...last,
    phase: 'Collected',
    because: 'Verified',
    message,
    since,
    resources,
    shadows: [],
    blocks: undefined,
    ports: undefined,
    releases: undefined,
  };
}
