import { constants } from 'node:os';
import { groupBy } from '../../model/group.ts';
import type { StopPlan } from '../../model/verdict.ts';
import { groupOf } from './record.ts';
import type { Allocation, Task } from './schema.ts';

const TIER = { leader: 0, main: 1, sidecar: 2, poststop: 3 };
const DEFAULT_KILL_TIMEOUT_MS = 5000;

export interface Shutdown extends StopPlan {
  /** The longest that Nomad itself may take, poststop tasks apart. */
  readonly budgetMs: number;
}

const milliseconds = (nanoseconds: number | null | undefined): number => Math.max(0, (nanoseconds ?? 0) / 1e6);

const killTimeoutMs = ({ KillTimeout }: Task): number => milliseconds(KillTimeout) || DEFAULT_KILL_TIMEOUT_MS;

function tierOf({ Leader, Lifecycle }: Task): number {
  if (Leader) return TIER.leader;
  if (Lifecycle?.Hook === 'poststop') return TIER.poststop;
  return Lifecycle?.Sidecar ? TIER.sidecar : TIER.main;
}

function signalOf({ KillSignal, Driver }: Task): string | undefined {
  // Podman's driver always stops a container with the container's own signal.
  if (Driver === 'podman') return undefined;
  const name = KillSignal?.toUpperCase();
  if (name && Object.hasOwn(constants.signals, name)) return name;
  // Containers have a stop signal of their own.
  return Driver === 'docker' ? undefined : 'SIGINT';
}

/** Nomad waits out each task's own delay just before its turn. Here the longest is waited out once, before any. */
export function shutdownOf(record: Allocation): Shutdown | undefined {
  const group = groupOf(record);
  if (!group) return undefined;
  const longest = (tasks: readonly Task[], ms: (task: Task) => number): number => Math.max(0, ...tasks.map(ms));
  const delayOf = ({ ShutdownDelay }: Pick<Task, 'ShutdownDelay'>): number => milliseconds(ShutdownDelay);
  const tiers = [...groupBy(group.Tasks, (task) => [tierOf(task)]).values()];
  return {
    delayMs: delayOf(group) + longest(group.Tasks, delayOf),
    budgetMs: tiers.reduce((sum, tasks) => sum + longest(tasks, (t) => delayOf(t) + killTimeoutMs(t)), delayOf(group)),
    tasks: group.Tasks.map((task) => ({
      name: task.Name,
      tier: tierOf(task),
      signal: signalOf(task),
      timeoutMs: killTimeoutMs(task),
    })),
  };
}

export const isPoststop = (plan: StopPlan, task: string | undefined): boolean =>
  plan.tasks.some(({ name, tier }) => name === task && tier === TIER.poststop);

export const hasPoststop = (plan: StopPlan): boolean => plan.tasks.some(({ tier }) => tier === TIER.poststop);
