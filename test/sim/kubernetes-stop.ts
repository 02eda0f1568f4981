// The model of a pod's stop: its preStop hooks, and the period that its containers share.
import type { Collector } from '../../pkg/model/collector.ts';
import type { PodContainer } from '../../pkg/model/kinds/runtime.ts';
import type { Listed } from './listed.ts';
import type { Program } from './program.ts';
import { KILL_TIMEOUT_MS, type Task, type Workload } from './workload.ts';
import type { World } from './world.ts';

/** The least that the kubelet gives a container after its stop signal. */
export const LEAST_STOP_MS = 2000;
export const HOOK_MS = 1000;
export const SECRET = 'hunter2';

interface Run {
  readonly at: number;
  readonly program: Program;
  endedAt?: number;
}

const runs = new WeakMap<Task, Run[]>();
export const hookRunsOf = (task: Task): Run[] => runs.get(task) ?? [];

export function hookAnnotations({ job: { preStop } }: Workload): Record<string, string> {
  const handler =
    preStop === 'sleep' ? { sleep: { seconds: HOOK_MS / 1000 } } : { exec: { command: ['drain', SECRET] } };
  return preStop ? { 'io.kubernetes.container.preStopHandler': JSON.stringify(handler) } : {};
}

/** A sleep leaves no trace on the host, so only the audit log shows when it began. */
function sleepBeganAt({ disk }: World, task: Task): number | undefined {
  const isSleep = ({ id, signal }: { id: string; signal?: string }) =>
    id === task.container?.id && signal?.includes('sleep');
  const record = disk.audit.find(({ resources }) => resources.some(isSleep));
  return record && disk.auditedAt.get(record);
}

/** The period begins with the first hook or signal. */
export function podPeriodLeftMs(world: World, { tasks }: Workload): number {
  const starts = tasks.flatMap((task) => [task.signalledAt, hookRunsOf(task)[0]?.at, sleepBeganAt(world, task)]);
  const { now } = world.time;
  return Math.min(now, ...starts.filter((at) => at !== undefined)) + KILL_TIMEOUT_MS - now;
}

/** Why the container's signal would be too early for its hook, if it would. */
function hookProblem(world: World, workload: Workload, task: Task): string | undefined {
  const { now } = world.time;
  if (!workload.job.preStop) return undefined;
  if (workload.job.preStop === 'sleep')
    return now - (sleepBeganAt(world, task) ?? now) < HOOK_MS ? 'before its sleep was over' : undefined;
  const all = hookRunsOf(task);
  if (all.length === 0) return 'without its hook';
  const isOver = ({ at, endedAt, program }: Run) =>
    endedAt !== undefined || program.dead || now - at >= KILL_TIMEOUT_MS;
  return all.some(isOver) ? undefined : 'while its hook ran';
}

export function signalWithPeriod(world: World, workload: Workload, task: Task, plain: Listed<object>) {
  const { container } = task;
  return (signal: string | undefined, timeoutMs: number) => {
    if (task.container !== container || !container?.running) return;
    const problem = hookProblem(world, workload, task);
    if (problem) world.oracle.fail(`signalled ${task.name} of ${workload.id} ${problem}`);
    // CRI-O kills a container when the timeout of its first stop call has passed.
    const leastMs = Math.max(LEAST_STOP_MS, podPeriodLeftMs(world, workload));
    const mostMs = world.oracle.known.has(workload) ? KILL_TIMEOUT_MS : Infinity;
    if (!signal && !(timeoutMs >= leastMs && timeoutMs <= mostMs))
      world.oracle.fail(`told the runtime a timeout of ${timeoutMs} ms for ${workload.id}`);
    if (`${world.disk.ledger}${JSON.stringify(world.disk.audit)}`.includes(SECRET))
      world.oracle.fail(`stored the command of a hook of ${workload.id}`);
    plain.send?.(signal, timeoutMs);
  };
}

export const hookStarter =
  (world: World, program: Program): Collector<PodContainer>['startHook'] =>
  async ({ id, pod }, _, signal) => {
    let ended = Promise.resolve<string | undefined>('the container has ended');
    await program.effect('start a hook', signal, () => {
      const workload = world.node.workloads.find((one) => one.id === pod.uid);
      const task = workload?.tasks.find(({ container }) => container?.id === id && container.running);
      if (!workload || !task) return;
      world.oracle.startingHook(program, workload);
      const run: Run = { at: world.time.now, program };
      runs.set(task, [...hookRunsOf(task), run]);
      const { preStop } = workload.job;
      ended = new Promise((end) => {
        if (preStop === 'hangs') return;
        program.machine.clock.after(HOOK_MS, () => {
          run.endedAt = world.time.now;
          end(preStop === 'fails' ? 'its command exited with status 1' : undefined);
        });
      });
    });
    return { ended };
  };
