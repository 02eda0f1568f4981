import { expect, test } from '@jest/globals';
import { ownersOnHost } from '../../../pkg/reconcile/find-owners.ts';
import { Program, type Trap } from '../../sim/program.ts';
import { running } from '../given.ts';
import { timeFor } from './given.ts';

test.each(['ask', 'read'] as const)('an owner is found within a second while a call hangs at: %s', async (point) => {
  const { world, first } = await running();
  world.stopAgent();
  world.traps.push(...Array.from({ length: 20 }, (): Trap => ({ point, skip: 0, does: 'hang' })));
  const finding = ownersOnHost(new Program(world).machine, [first.id]);
  expect(await timeFor(world, finding)).toBeLessThan(1000);
  expect((await finding).map(({ id }) => id)).toEqual([first.id]);
});
