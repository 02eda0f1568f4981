import { expect, test } from '@jest/globals';
import { planSweep } from '../../../pkg/reconcile/sweep.ts';
import { Program } from '../../sim/program.ts';
import { running } from '../given.ts';

test('rule 8: the start of an ID approves nothing', async () => {
  const { world, first } = await running();
  const options = { ...world.settings, named: new Set([first.id.slice(0, 8)]) };
  await expect(planSweep(new Program(world).machine, options)).rejects.toThrow(`Did you mean ${first.id}?`);
});
