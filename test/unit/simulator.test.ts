import { expect, test } from '@jest/globals';
import { simulate } from '../sim/history.ts';

test('a seed always plays the same history', async () => {
  const [first, again, other] = [await simulate(7), await simulate(7), await simulate(8)];
  expect([...again.reached]).toEqual([...first.reached]);
  expect([...other.reached]).not.toEqual([...first.reached]);
  expect(first.failure).toBeUndefined();
});
