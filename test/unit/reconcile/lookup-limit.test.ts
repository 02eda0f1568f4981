import { expect, test } from '@jest/globals';
import { MINUTE } from '../given.ts';
import { leakedNetworks } from './given.ts';

test('more leaks than a slow server can answer for in one pass go a few at a time', async () => {
  const { world } = await leakedNetworks(70);
  world.replyMs = 4000;
  await world.time.run(30 * MINUTE, () => world.node.leases.size === 0);
  expect([world.node.leases.size, world.oracle.violations]).toEqual([0, []]);
});
