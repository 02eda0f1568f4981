import { expect, test } from '@jest/globals';
import { CONTROLLERS } from '../../sim/cluster/history.ts';
import { nodeOf } from '../../sim/history.ts';
import { MIXED } from '../../sim/mixed.ts';
import { NOMAD } from '../../sim/scheduler.ts';
import { simulate } from '../../sim/simulate.ts';

test.each([
  ['a node', nodeOf(NOMAD)],
  ['a node with two sources', MIXED],
  ['two controllers', CONTROLLERS],
])('a seed always plays the same history of %s', async (_, simulation) => {
  const play = (seed: number) => simulate(seed, simulation);
  const [first, again, other] = [await play(7), await play(7), await play(8)];
  expect([...again.reached]).toEqual([...first.reached]);
  expect([...other.reached]).not.toEqual([...first.reached]);
  expect(first.failure).toBeUndefined();
});
