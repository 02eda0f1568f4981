import { expect } from '@jest/globals';
import type { TakenCommand } from '../../../pkg/reconcile/audit.ts';
import { resumed } from '../../../pkg/reconcile/operator-commands.ts';
import { operatorSays } from '../../sim/operator-events.ts';
import type { Trap } from '../../sim/program.ts';
import type { Settings, World } from '../../sim/world.ts';
import { changesDuring, leaveRemains, makePass, many, MINUTE, orphan, running } from '../given.ts';

export const resume = (world: World) => world.finish(operatorSays(world, resumed, () => (world.oracle.paused = false)));

/** Lets time go by until the next call at this point has begun to hang or stall. */
export async function during(world: World, point: Trap['point'], does: 'hang' | 'stall'): Promise<void> {
  world.traps.push({ point, skip: 0, does });
  expect(await world.time.run(5 * MINUTE, () => world.traps.length === 0)).toBe(true);
}

export async function timeFor(world: World, command: Promise<unknown>): Promise<number> {
  const start = world.time.now;
  await world.finish(command);
  return world.time.now - start;
}

/** Dead owners of which only the network is left. */
export async function leakedNetworks(count: number) {
  const given = await running(many(count));
  leaveRemains(given.world, ...given.workloads);
  for (const workload of given.workloads) {
    Object.assign(workload, { sandbox: undefined, hasDirectory: false });
    Object.assign(workload.tasks[0], { container: undefined, logmon: undefined, logger: undefined });
  }
  return given;
}

/** A running orphan in its grace period, which the agent has reported. `taken` gets each command that it takes up. */
export async function reportedOrphan(settings: Partial<Settings>) {
  const { world, first } = await running([{}], settings);
  const taken: TakenCommand[] = [];
  world.listener = { commanded: (commands) => taken.push(...commands) };
  orphan(world, first);
  await makePass(world);
  await world.time.run(2000);
  /** Gives an operator's command, and the agent the time to answer it. */
  const give = (command: Promise<unknown>) => command.then(() => world.time.run(2000));
  const restart = () => (world.stopAgent(), world.startAgent(), world.time.run(4000));
  return { world, first, taken, give, restart };
}

/** Long enough for a blocking read to end, and for the grace after it. */
export const changesSoon = (world: World) => changesDuring(world, 3 * MINUTE);
