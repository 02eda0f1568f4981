import type { Hook } from '../model/hook.ts';
import type { HookProgress, Progress, Signalled } from '../model/ledger.ts';
import { type Resource, resourceKey, type Runnable } from '../model/resource.ts';
import type { StopPlan, TaskStop } from '../model/verdict.ts';
import type { Signal } from './types.ts';

/** For tasks that no plan names: they stop with the main tasks, which is all together when there is no plan. */
const UNPLANNED: Omit<TaskStop, 'name'> = { tier: 1, timeoutMs: 30_000 };
const KILL_PATIENCE_MS = 5000;
const POLL_MS = { min: 200, max: 2000 };
/** The process that runs a hook confirms that with every pass. After this long without, the process has ended. */
const HOOK_LOST_MS = 10_000;
/** A hook that was lost with its process runs once more. */
const HOOK_RUNS = 2;

export const stopOf = (plan: StopPlan | undefined, task: string | undefined): Omit<TaskStop, 'name'> =>
  plan?.tasks.find(({ name }) => name === task) ?? UNPLANNED;

export const hookOf = (one: Resource): Hook | undefined => ('hook' in one ? one.hook : undefined);

export interface StopMove {
  readonly signals: readonly Signal[];
  readonly wakeInMs: number;
  readonly message: string;
}

interface Task extends Omit<TaskStop, 'name'> {
  readonly resource: Runnable;
  readonly task: string;
}

interface Stopping {
  readonly plan: StopPlan | undefined;
  readonly hooks: readonly HookProgress[];
  /** With the stop signals of this move. */
  readonly signalled: Signalled[];
  readonly nowMs: number;
}

/** What one task needs now: a signal, or another observation after some time. */
type Move = Signal | number;

/** The next move in stopping an owner. Nothing sleeps here: every wait ends in a new observation. */
export function nextStop(
  live: readonly Runnable[],
  plan: StopPlan | undefined,
  progress: Progress,
  nowMs: number,
): StopMove {
  const delayLeftMs = progress.startedAt + (plan?.delayMs ?? 0) - nowMs;
  if (delayLeftMs > 0) return { signals: [], wakeInMs: delayLeftMs, message: 'waiting out its shutdown delay' };

  const tasks = live
    .map((resource) => ({ ...stopOf(plan, resource.task), resource, task: resource.task ?? resourceKey(resource) }))
    .sort((a, b) => a.tier - b.tier);
  const state: Stopping = { plan, hooks: progress.hooks ?? [], signalled: [...progress.signalled], nowMs };
  const moves: Move[] = [];
  const doing = new Set<string>();
  for (const one of tasks) {
    const sent = progress.signalled.find(({ task }) => task === one.task);
    const hookMove = sent ? undefined : beforeSignal(one, state);
    if (hookMove !== undefined) {
      moves.push(hookMove);
      doing.add(`${one.task} (its ${hookOf(one.resource)?.name ?? 'hook'} runs)`);
      continue;
    }
    const turnInMs = Math.max(0, ...tasks.filter(({ tier }) => tier < one.tier).map((other) => timeLeft(other, state)));
    if (turnInMs > 0) moves.push(turnInMs);
    else moves.push(sent ? afterSignal(one, sent, state) : stopSignal(one, state));
    if (turnInMs === 0) doing.add(one.task);
  }
  return {
    signals: moves.filter((move) => typeof move !== 'number'),
    wakeInMs: Math.min(POLL_MS.max, ...moves.filter((move) => typeof move === 'number')),
    message: `stopping ${[...doing].join(', ')}`,
  };
}

/** Every hook starts at once, whatever its tier. Undefined when the task has none, or it is over. */
function beforeSignal({ resource, task }: Task, { plan, hooks, nowMs }: Stopping): Move | undefined {
  const hook = hookOf(resource);
  const run = hooks.find((one) => one.task === task);
  if (!hook || plan?.periodMs === undefined || run?.ended) return undefined;
  if (run && nowMs - run.seenAt < HOOK_LOST_MS) return POLL_MS.max;
  if (run && run.runs >= HOOK_RUNS) return undefined;
  return { resource, task, hook, forced: false, timeoutMs: plan.periodMs };
}

/** How long later tiers wait for this task at most. Without a shared period, they wait until it has ended. */
function timeLeft({ task }: Task, { signalled, nowMs }: Stopping): number {
  const sent = signalled.find((one) => one.task === task);
  return sent?.leftMs === undefined ? Infinity : sent.at + sent.leftMs - nowMs;
}

/** What hooks and earlier tiers have left of the shared period. A delay of allocgc's own takes nothing from the first tier. */
function periodLeft({ task, tier }: Task, { plan, hooks, signalled, nowMs }: Stopping): number | undefined {
  const periodMs = plan?.periodMs;
  if (periodMs === undefined) return undefined;
  const isEarlier = (other: { task: string }): boolean => stopOf(plan, other.task).tier < tier;
  const used = hooks.filter((one) => one.task === task || isEarlier(one)).map(({ ended }) => ended?.tookMs ?? 0);
  const ends = signalled.filter(isEarlier).map(({ at, leftMs = periodMs }) => at + leftMs - nowMs);
  return Math.max(0, Math.min(periodMs - Math.max(0, ...used), ends.length > 0 ? Math.max(...ends) : Infinity));
}

function stopSignal(one: Task, state: Stopping): Move {
  const { resource, task, signal, timeoutMs } = one;
  if ('follower' in resource && resource.follower) return POLL_MS.max;
  const leftMs = periodLeft(one, state);
  state.signalled.push({ task, at: state.nowMs, leftMs });
  const failure = state.hooks.find((run) => run.task === task)?.ended?.failure;
  const note = failure && `the ${hookOf(resource)?.name ?? 'hook'} of ${task} failed: ${failure}`;
  return { resource, task, name: signal, forced: false, timeoutMs: Math.max(timeoutMs, leftMs ?? 0), leftMs, note };
}

function afterSignal({ resource, task, timeoutMs }: Task, sent: Signalled, { plan, nowMs }: Stopping): Move {
  const { at, killedAt, leftMs = plan?.periodMs ?? 0 } = sent;
  const killAt = killedAt === undefined ? at + Math.max(timeoutMs, leftMs) : killedAt + KILL_PATIENCE_MS;
  if (nowMs >= killAt) return { resource, task, name: 'SIGKILL', forced: true, timeoutMs: 0 };
  // Most tasks end at once, so check again soon, and less often as time goes by.
  return Math.min(killAt - nowMs, Math.max(POLL_MS.min, nowMs - (killedAt ?? at)));
}
