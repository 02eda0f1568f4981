import { expect, test } from '@jest/globals';
import { SWARM } from '../../../sim/swarm.ts';
import { changesDuring, running, timeUntilGone } from '../../given.ts';

test("Swarm's task history stays until its record goes", async () => {
  const { world, first } = await running([{}], {}, SWARM);
  first.tasks[0].container!.running = false;
  first.ended = true;
  world.servers.update(first, { desired: 'stop', status: 'complete', allDead: true });
  expect(await changesDuring(world)).toBe(0);
  world.servers.collectGarbage();
  await timeUntilGone(world, first);
});
