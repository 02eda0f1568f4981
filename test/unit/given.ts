import { setMaxListeners } from 'node:events';
import { readFileSync } from 'node:fs';
import type { Ledger } from '../../pkg/model/ledger.ts';
import { blindness } from '../../pkg/model/source.ts';
import { amendLedger } from '../../pkg/reconcile/operator-commands.ts';
import { Program } from '../sim/program.ts';
import { NOMAD, type Scheduler } from '../sim/scheduler.ts';
import { SWARM } from '../sim/swarm.ts';
import type { Job, Workload } from '../sim/workload.ts';
import { type Settings, World } from '../sim/world.ts';

export const MINUTE = 60_000;
export const STORES = ['kubernetes', 'nomad'] as const;

/** A simulated node whose agent has seen these jobs running, on ports 8080, 8082 and so on. */
export async function running(jobs: Partial<Job>[] = [{}], settings: Partial<Settings> = {}, scheduler?: Scheduler) {
  const world = new World(1, settings, scheduler);
  const workloads: Workload[] = [];
  for (const [i, job] of jobs.entries())
    workloads.push(await world.run({ name: `job${i}`, port: 8080 + 2 * i, ...job }));
  world.startAgent();
  await world.time.run(1000);
  return { world, workloads, first: workloads[0] };
}

/** A simulated host with Nomad and Swarm, whose one agent has seen a workload of each running. */
export async function runningOnBoth() {
  const nomad = new World(1, {}, NOMAD);
  const swarm = new World(1, {}, SWARM, nomad);
  const [allocation, task] = [await nomad.run(), await swarm.run()];
  nomad.startAgent();
  await nomad.time.run(1000);
  return { nomad, swarm, allocation, task };
}

/** The client loses its state while these are purged: they run on, forgotten by both. */
export function orphan(world: World, ...workloads: Workload[]): void {
  world.client.kill();
  for (const workload of workloads) world.servers.update(workload, { desired: 'stop' });
  world.servers.collectGarbage();
  world.client.start(false);
}

/** As `orphan`, and their tasks end too. */
export function leaveRemains(world: World, ...workloads: Workload[]): void {
  orphan(world, ...workloads);
  for (const { tasks } of workloads) for (const { container } of tasks) if (container) container.running = false;
}

/** Lets time go by until nothing of a workload is left, and returns how long that took. */
export async function timeUntilGone(world: World, workload: Workload, mostMs = 30 * MINUTE): Promise<number> {
  const start = world.time.now;
  if (world.node.remainsOf(workload).length === 0) throw new Error('there is no leak to begin with');
  const gone = await world.time.run(mostMs, () => world.node.remainsOf(workload).length === 0);
  if (world.oracle.violations.length > 0) throw new Error(world.oracle.violations.join('\n'));
  if (!gone) throw new Error(`${world.node.remainsOf(workload)} left: ${world.stateOf(workload)}`);
  await world.time.run(0);
  return world.time.now - start;
}

/** Lets time go by, and returns how many changes allocgc made meanwhile. */
export async function changesDuring(world: World, ms = 15 * MINUTE): Promise<number> {
  const before = world.oracle.changes;
  await world.time.run(ms);
  return world.oracle.changes - before;
}

/** Makes the agent start a pass at once. */
export async function makePass(world: World): Promise<void> {
  world.agent!.reconciler.timer.wake(0);
  await world.time.run(1);
}

export const say = (world: World, amend: (ledger: Ledger) => Ledger) =>
  world.finish(amendLedger(new Program(world).machine, amend));
export const blindReason = (world: World) => blindness(world.lastLook!.answers[0])?.reason;
export const many = (count: number) => Array.from({ length: count }, () => ({}));

export const NONE = { namespaces: [], jobs: [], labels: [] };

export const { signal } = new AbortController();
// Many tests' agents wait for it.
setMaxListeners(0, signal);

export const fixture = (name: string) => readFileSync(new URL(`../fixtures/${name}`, import.meta.url), 'utf8');
