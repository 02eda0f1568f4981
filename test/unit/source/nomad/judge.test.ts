import { describe, expect, test } from '@jest/globals';
import {
  blindReason,
  changesDuring,
  leaveRemains,
  makePass,
  MINUTE,
  orphan,
  running,
  timeUntilGone,
} from '../../given.ts';

test.each([1, 50])('a steady pass over %i wanted allocations asks two questions and writes nothing', async (count) => {
  const { world } = await running(Array.from({ length: count }, () => ({})));
  const asked: string[] = [];
  const reply = world.servers.reply.bind(world.servers);
  world.servers.reply = (path) => (asked.push(path), reply(path));
  world.traps.push({ point: 'before write', skip: 0, does: 'crash' });
  await makePass(world);
  expect(asked).toHaveLength(2);
  expect(world.traps).toHaveLength(1);
});

describe('rule 1: missing from a list proves nothing', () => {
  test.each([
    ['filtered', 'Forbidden'],
    ['follower', 'StaleReply'],
    ['proxy', 'UnexpectedReply'],
    ['noLeader', 'NoLeader'],
    ['otherRegion', 'OtherCluster'],
  ] as const)(
    'a wanted allocation between two restarts stays when answers are distorted by: %s',
    async (fault, reason) => {
      const { world, first } = await running([{ port: 8081 }]);
      world.client.powerOff();
      world.servers.distortions[fault]++;
      expect(await changesDuring(world)).toBe(0);
      expect(blindReason(world)).toBe(reason);
      expect(world.node.remainsOf(first)).toContain('lease');
    },
  );

  test('an owner that is wanted again during its shutdown delay is never signalled', async () => {
    const { world, first } = await running([{ delayMs: MINUTE }]);
    const before = world.servers.snapshot();
    orphan(world, first);
    await world.time.run(5 * MINUTE, () => world.stateOf(first) === 'Collecting Forgotten Teardown');
    world.servers.state = { ...before, index: 99 };
    expect(await changesDuring(world)).toBe(0);
  });

  test('the server is asked again right before the first step', async () => {
    const { world, first } = await running();
    const before = world.servers.snapshot();
    world.client.powerOff();
    world.servers.state.placements.clear();
    let wasDue = false;
    world.listener.planned = ({ work }) => {
      wasDue ||= work.length > 0;
      if (wasDue) world.servers.state = { ...before, index: 99 };
    };
    expect([await changesDuring(world), wasDue]).toEqual([0, true]);
    expect(world.node.remainsOf(first)).toContain('container');
  });

  test('the server is asked again after the wait for the address lock', async () => {
    const { world, first } = await running();
    const before = world.servers.snapshot();
    world.client.powerOff();
    first.tasks[0].container = undefined;
    world.servers.state.placements.clear();
    await makePass(world);
    world.ipamLock.take(() => undefined);
    await world.time.run(5 * MINUTE, () => world.stateOf(first) === 'Collecting Forgotten Teardown');
    await world.time.run(1500);
    world.servers.state = { ...before, index: 99 };
    world.ipamLock.release();
    expect(await changesDuring(world)).toBe(0);
  });

  test("one owner that cannot be read does not stop another's collection", async () => {
    const { world, workloads } = await running([{ port: 8081 }, { port: 8080 }]);
    world.servers.distortions.filtered++;
    leaveRemains(world, workloads[1]);
    await timeUntilGone(world, workloads[1]);
    expect(blindReason(world)).toBe('Forbidden');
  });
});
