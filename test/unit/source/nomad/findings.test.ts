import { expect, test } from '@jest/globals';
import { changesDuring, makePass, running } from '../../given.ts';

test('a process that is older than its executor is a finding that names it, and is left alone', async () => {
  const { world, first } = await running([{ exec: true }]);
  const [task] = first.tasks;
  expect(world.stateOf(first)).toBeUndefined();
  task.logger = undefined;
  await makePass(world);
  expect(world.stateOf(first)).toBe('Reported StrayProcess Finding');
  task.logger = world.node.helper(world.time.now);
  expect(await changesDuring(world)).toBe(0);
  expect(world.lastLook!.ledger.owners[`nomad/${first.id}`].statuses[0].message).toContain(
    `process ${task.container!.pid} (app) of task leader`,
  );
});
