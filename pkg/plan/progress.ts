import type { Progress } from '../model/ledger.ts';
import { isLive, refOf, type Resource, resourceKey } from '../model/resource.ts';
import type { HookReport, Outcome } from './types.ts';

const FIRST_BACKOFF_MS = 1000;

/**
 * Folds a step's outcome into the ledger. A step has failed when it says so, and also when the host disagrees with it.
 * @param present what the owner has now
 */
export function record(
  progress: Progress,
  outcome: Outcome,
  present: readonly Resource[],
  nowMs: number,
): { progress: Progress; failed: boolean } {
  const remaining = new Set(present.map(resourceKey));
  const live = new Set(present.filter(isLive).map(resourceKey));
  const gone = outcome.removed.filter((resource) => !remaining.has(resourceKey(resource)));
  const stubborn = outcome.removed.find((resource) => remaining.has(resourceKey(resource)));
  const signalled = new Map(progress.signalled.map((sent) => [sent.task, sent]));
  const survivor = outcome.signalled.find(
    ({ task, resource }) => signalled.get(task)?.killedAt !== undefined && live.has(resourceKey(resource)),
  );
  const hooks = new Map(progress.hooks?.map((run) => [run.task, run]));
  for (const { task, forced, hook, leftMs } of outcome.signalled) {
    if (hook) hooks.set(task, { task, runs: (hooks.get(task)?.runs ?? 0) + 1, seenAt: nowMs });
    else signalled.set(task, { task, at: nowMs, leftMs, ...signalled.get(task), killedAt: forced ? nowMs : undefined });
  }

  const message =
    outcome.error ??
    (stubborn && `${stubborn.kind} ${stubborn.id} is still there after its removal`) ??
    (survivor && `${survivor.resource.kind} ${survivor.resource.id} still runs after SIGKILL`);
  const { step } = outcome;
  const earlier = progress.failure?.step === step ? progress.failure.count : 0;
  const removed = new Map([...progress.removed, ...gone.map(refOf)].map((ref) => [resourceKey(ref), ref]));
  // The shutdown delay is for traffic to drain, so it counts from the end of the step that removes the services.
  const beginsDraining = step === 'deregister' && signalled.size === 0;
  return {
    failed: message !== undefined,
    progress: {
      startedAt: beginsDraining ? nowMs : progress.startedAt,
      deregisteredAt: step === 'deregister' ? nowMs : progress.deregisteredAt,
      signalled: [...signalled.values()],
      hooks: hooks.size > 0 ? [...hooks.values()] : undefined,
      removed: [...removed.values()],
      failure: message === undefined ? undefined : { step, count: earlier + 1, at: nowMs, message },
    },
  };
}

export const withHookReport = (progress: Progress, { task, ended }: HookReport, nowMs: number): Progress => ({
  ...progress,
  hooks: progress.hooks?.map((run) => (run.task === task && !run.ended ? { ...run, seenAt: nowMs, ended } : run)),
});

export function retryInMs({ at, count }: NonNullable<Progress['failure']>, maxMs: number, nowMs: number): number {
  return Math.max(0, at + Math.min(maxMs, FIRST_BACKOFF_MS * 2 ** (count - 1)) - nowMs);
}
