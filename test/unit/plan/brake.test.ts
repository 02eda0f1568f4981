import { describe, expect, test } from '@jest/globals';
import { leaveRemains, many, MINUTE, orphan, running, timeUntilGone } from '../given.ts';

describe('rule 6: the brake', () => {
  test.each([
    [4, 7, true],
    [4, 8, false],
    [3, 3, false],
  ])('%i of %i running owners turn Forgotten: engaged is %s', async (count, total, engaged) => {
    const { world, workloads, first } = await running(many(total));
    orphan(world, ...workloads.slice(0, count));
    await world.time.run(30 * MINUTE);
    expect([first.running, world.stateOf(first)]).toEqual(
      engaged ? [true, 'Held Forgotten Brake'] : [false, 'Reported Forgotten Finding'],
    );
  });

  test('owners that were collected a moment ago still count', async () => {
    const { world, workloads } = await running(many(5));
    orphan(world, ...workloads.slice(0, 3));
    await timeUntilGone(world, workloads[2]);
    orphan(world, workloads[3]);
    await world.time.run(30 * MINUTE);
    expect(world.stateOf(workloads[3])).toBe('Held Forgotten Brake');
  });

  test('the brake never holds an owner that has no running task', async () => {
    const { world, workloads } = await running(many(40));
    leaveRemains(world, ...workloads);
    await timeUntilGone(world, workloads[39]);
    expect(world.node.leases.size).toBe(0);
  });
});
