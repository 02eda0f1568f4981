import { expect } from '@jest/globals';
import { resumed } from '../../../pkg/reconcile/operator-commands.ts';
import { operatorSays } from '../../sim/operator-events.ts';
import type { Trap } from '../../sim/program.ts';
import type { World } from '../../sim/world.ts';
import { leaveRemains, many, MINUTE, running } from '../given.ts';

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
