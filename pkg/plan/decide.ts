import { copyWith } from '../model/group.ts';
import { isAgentService } from '../model/kinds/consul.ts';
import type { Phase, Progress, Wait } from '../model/ledger.ts';
import { ownerKey } from '../model/owner.ts';
import type { Cause, PhaseReason } from '../model/reason.ts';
import { hostPortsOf, isData, isLive, type Resource } from '../model/resource.ts';
import { type Step, STEPS } from '../model/step.ts';
import type { Use } from '../model/use.ts';
import type { Hold } from '../model/verdict.ts';
import { mayRun } from './brake.ts';
import type { Context, LeakState } from './leak-state.ts';
import { retryInMs } from './progress.ts';
import { findRemovable } from './removable.ts';
import { nextStop } from './stop.ts';
import type { Intent, Policy, Work } from './types.ts';
import type { Vetoes } from './veto.ts';

const PORT_WATCH_MS = 5000;
const DEREGISTER_AGAIN_MS = 60_000;

/** What happens to a leak now, and what to say about it. */
export interface Decision extends Cause<PhaseReason> {
  readonly phase: Phase;
  readonly progress?: Progress;
  readonly intent?: Intent;
  readonly work?: Work;
  readonly wakeInMs?: number;
}

export function mayAct({ judged, wait }: LeakState, policy: Policy): boolean {
  if (policy.mode === 'scan' || policy.skips?.(judged.owner)) return false;
  return policy.mode === 'enforce' || wait.approval !== undefined;
}

export function decide(state: LeakState, vetoes: Vetoes, now: Context): Decision {
  const { wait, held, graceLeftMs, leaked } = state;
  // A replacement may claim the port at any moment, and that must be noticed within the short grace.
  const watchMs = graceLeftMs > 0 && leaked.some((one) => hostPortsOf(one).length > 0) ? PORT_WATCH_MS : Infinity;
  if (held) return { ...heldBy(held), progress: interrupted(wait), wakeInMs: watchMs };
  if (graceLeftMs > 0) {
    const wakeInMs = Math.min(graceLeftMs, watchMs);
    return { phase: 'Suspected', reason: 'Grace', message: '', progress: wait.progress, wakeInMs };
  }

  const idle = { progress: wait.progress };
  if (!leaked.some(({ kind }) => state.collect.has(kind))) {
    return { phase: 'Confirmed', reason: 'NotCollected', message: 'these kinds are not set to be collected', ...idle };
  }
  const { removable, obstacle } = findRemovable(state, vetoes);
  if (obstacle) return { ...heldBy(obstacle), ...idle };
  return advance(state, removable, vetoes, now);
}

const heldBy = ({ reason, message }: Hold): Decision => ({ phase: 'Held', reason, message });

/** After a hold, stopping starts from the beginning, with the whole delay and timeouts. */
const interrupted = ({ progress, running }: Wait): Progress | undefined =>
  !running && progress?.removed.length ? { ...progress, signalled: [] } : undefined;

function advance(state: LeakState, resources: readonly Resource[], vetoes: Vetoes, now: Context): Decision {
  const { judged, verdict, wait } = state;
  const { timeMs } = now.ledger;
  const key = ownerKey(judged.owner);
  const next = nextStep(wait, resources, timeMs);
  const failure = wait.progress?.failure?.step === next ? wait.progress.failure : undefined;
  const failed = failure && {
    phase: 'Failed' as const,
    reason: 'StepFailed' as const,
    message: `step ${next} failed: ${failure.message}`,
  };
  if (!mayAct(state, now.policy)) {
    return { phase: 'Confirmed', reason: 'NotEnforced', message: '', ...failed, progress: wait.progress };
  }

  const progress: Progress = { startedAt: timeMs, signalled: [], removed: [], ...wait.progress, failure };
  const live = resources.filter(isLive);
  const stop = next === 'stop' ? nextStop(live, verdict.stop, progress, timeMs) : undefined;
  const message = stop?.message ?? `at step ${next}`;
  const intent = { owner: judged.owner, verdict, resources };
  const decision = { phase: 'Collecting' as const, reason: 'Teardown' as const, message, ...failed, progress, intent };
  if (now.input.busy.has(key)) return decision;
  const backoffMs = failure ? retryInMs(failure, now.policy.maxBackoffMs, timeMs) : 0;
  if (backoffMs > 0) return { ...decision, wakeInMs: backoffMs };
  if (stop?.signals.length === 0) return { ...decision, wakeInMs: stop.wakeInMs };

  const work: Work = copyWith(intent, {
    approved: wait.approval !== undefined,
    approvedBy: wait.approval?.operator,
    isBrakeable: (mayRun(judged) || resources.some(isData)) && !wait.approval?.releases.includes('FleetBrake'),
    next,
    signals: stop?.signals ?? [],
    isShared: (use: Use) => vetoes.isShared(use, key),
  });
  return copyWith(decision, { work, wakeInMs: 0 });
}

/**
 * Services go first, and no other step depends on them. Those that are left after one attempt are tried again when
 * nothing else is left, and from time to time while another step fails.
 */
function nextStep({ running, progress }: Wait, resources: readonly Resource[], nowMs: number): Step {
  const others = resources.filter((one) => !isAgentService(one));
  const { deregisteredAt, failure } = progress ?? {};
  const isStuck = failure !== undefined && failure.step !== 'deregister';
  const isDue = deregisteredAt === undefined || (isStuck && nowMs - deregisteredAt >= DEREGISTER_AGAIN_MS);
  if (others.length < resources.length && (isDue || others.length === 0)) return 'deregister';
  return running ? 'stop' : firstStep(others);
}

const firstStep = (resources: readonly Resource[]): Step =>
  resources.map(({ step }) => step).reduce((a, b) => (STEPS.indexOf(a) <= STEPS.indexOf(b) ? a : b));
