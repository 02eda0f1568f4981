import { expect, test } from '@jest/globals';
import { lateLeaks, remarks } from '../../../pkg/inspect/summary.ts';
import { makePass, orphan, running } from '../given.ts';

test('a sweep of named owners does not count the leaks of others as its own', async () => {
  const { world, workloads } = await running([{}, {}], { mode: 'report' });
  orphan(world, ...workloads);
  await world.finish(world.sweep(workloads[0]));
  await makePass(world);
  expect(remarks(world.lastLook!)).toEqual(['nomad: 1 leak']);
  expect(remarks(world.lastLook!, [workloads[0].id])).toEqual([
    '`allocgc scan` shows 1 other leak that you did not name',
    'nomad: no leaks among the named owners',
  ]);
});

test('a leak that appeared during a sweep is reported as new', async () => {
  const { world, first } = await running([{}], { mode: 'report' });
  const now = () => new Date(world.agent!.program.machine.clock.wall()).toISOString();
  const startedAt = now();
  await world.time.run(1000);
  orphan(world, first);
  await makePass(world);
  expect(lateLeaks(world.lastLook!, startedAt)).toEqual([expect.stringContaining('1 new leak appeared')]);
  expect(lateLeaks(world.lastLook!, now())).toEqual([]);
});
