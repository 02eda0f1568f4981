import type { Progress } from '../model/ledger.ts';
import { resourceKey, type Runnable } from '../model/resource.ts';
import type { StopPlan, TaskStop } from '../model/verdict.ts';
import type { Signal } from './types.ts';

/** For tasks that no plan names: they stop with the main tasks, which is all together when there is no plan. */
const UNPLANNED: Omit<TaskStop, 'name'> = { tier: 1, timeoutMs: 30_000 };
const KILL_PATIENCE_MS = 5000;
const POLL_MS = { min: 200, max: 2000 };

export const stopOf = (plan: StopPlan | undefined, task: string | undefined): Omit<TaskStop, 'name'> =>
  plan?.tasks.find(({ name }) => name === task) ?? UNPLANNED;

export interface StopMove {
  readonly signals: readonly Signal[];
  readonly wakeInMs: number;
  readonly message: string;
}

/** The next move in stopping an owner. Nothing sleeps here: every wait ends in a new observation. */
export function nextStop(
  live: readonly Runnable[],
  plan: StopPlan | undefined,
  progress: Progress,
  nowMs: number,
): StopMove {
  const delayLeftMs = progress.startedAt + (plan?.delayMs ?? 0) - nowMs;
  if (delayLeftMs > 0) return { signals: [], wakeInMs: delayLeftMs, message: 'waiting out its shutdown delay' };

  const tasks = live.map((resource) => ({
    resource,
    task: resource.task ?? resourceKey(resource),
    stop: stopOf(plan, resource.task),
  }));
  const tier = Math.min(...tasks.map(({ stop }) => stop.tier));
  const current = tasks.filter(({ stop }) => stop.tier === tier);
  const signals: Signal[] = [];
  let wakeInMs = POLL_MS.max;
  for (const { resource, task, stop } of current) {
    const sent = progress.signalled.find((signalled) => signalled.task === task);
    if (!sent) {
      if (!('follower' in resource && resource.follower))
        signals.push({ resource, task, name: stop.signal, forced: false });
      continue;
    }
    const killAt = sent.killedAt === undefined ? sent.at + stop.timeoutMs : sent.killedAt + KILL_PATIENCE_MS;
    if (nowMs >= killAt) signals.push({ resource, task, name: 'SIGKILL', forced: true });
    // Most tasks end at once, so check again soon, and less often as time goes by.
    else wakeInMs = Math.min(wakeInMs, killAt - nowMs, Math.max(POLL_MS.min, nowMs - (sent.killedAt ?? sent.at)));
  }
  return { signals, wakeInMs, message: `stopping ${[...new Set(current.map(({ task }) => task))].join(', ')}` };
}
