import { describe, expect, test } from '@jest/globals';
import type { World } from '../../../sim/world.ts';
import { blindReason, changesDuring, leaveRemains, makePass, MINUTE, running, timeUntilGone } from '../../given.ts';
import { NODE_ID } from '../../../sim/servers.ts';

const LIST = `/v1/node/${NODE_ID}/allocations`;

/** How often the servers send the node's list during this time, to a pass or to a blocking query. */
async function listsDuring(world: World, ms: number, meanwhile?: () => void): Promise<number> {
  let lists = 0;
  const { reply } = world.servers;
  world.servers.reply = (path) => ((lists += Number(path === LIST)), reply.call(world.servers, path));
  meanwhile?.();
  await world.time.run(ms);
  world.servers.reply = reply;
  return lists;
}

/** A node whose blocking query goes to a follower that hears of no change. */
async function behindCutOffFollower(...given: Parameters<typeof running>) {
  const node = await running(...given);
  node.world.servers.hasCutOffFollower = true;
  node.world.stopAgent();
  node.world.startAgent();
  await node.world.time.run(1000);
  return node;
}

describe('a quiet node', () => {
  test.each([
    ['wanted allocations', [{}, {}]],
    ['an idle helper, which is only a finding', [{ prestart: true }]],
    ['no allocation', []],
  ])('with %s gets its list only when a blocking query runs out', async (_, jobs) => {
    const { world } = await running(jobs);
    await world.time.run(MINUTE);
    expect(await listsDuring(world, 30 * MINUTE)).toBe(6);
    expect(blindReason(world)).toBeUndefined();
  });

  test("asks for everything once an hour, and so learns of the node's new drivers", async () => {
    const { world } = await running();
    world.servers.hasPluginDriver = true;
    await world.time.run(62 * MINUTE);
    expect(world.lastLook!.ledger.histories!.nomad).toMatchObject({ unlistedDrivers: ['virt'] });
  });

  test('learns of new keys in its next pass', async () => {
    const { world } = await running();
    world.servers.state.keys = ['first', 'second'];
    await makePass(world);
    expect(world.lastLook!.ledger.histories!.nomad).toMatchObject({ keys: ['first', 'second'] });
  });

  test.each([
    ['noLeader', 'NoLeader'],
    ['follower', 'StaleReply'],
    ['proxy', 'UnexpectedReply'],
  ] as const)('is blind in its next pass when answers are distorted by: %s', async (fault, reason) => {
    const { world } = await running();
    world.servers.distortions[fault]++;
    await makePass(world);
    expect(blindReason(world)).toBe(reason);
  });

  test('does not repeat a query without end when a proxy answers it at once', async () => {
    const { world } = await running();
    world.servers.block = (_, answer) => (answer(world.servers.reply(LIST)), () => undefined);
    await world.time.run(11 * MINUTE);
    expect(await listsDuring(world, 5 * MINUTE)).toBeLessThanOrEqual(4 * 12);
  });

  test('gets its list at most four times a pass when an allocation changes all the time', async () => {
    const { world, first } = await running();
    const change = () => (world.servers.update(first, {}), world.time.after(100, change));
    expect(await listsDuring(world, 5 * MINUTE, change)).toBeLessThanOrEqual(4 * 12);
  });
});

describe('the blocking query wakes the loop', () => {
  test('when an allocation fails without any event on the host, and again when its replacement is placed', async () => {
    const { world, first } = await running([{ system: true }], { intervalMs: 10 * MINUTE, graceMs: 10_000 });
    world.servers.update(first, { status: 'failed', allDead: true, failedRestore: true });
    first.supervised = false;
    await world.time.run(2000);
    expect(world.stateOf(first)).toBe('Held Terminated OnlyCopy');
    await world.time.run(30_000);
    world.client.replace(first);
    await world.time.run(100);
    expect(world.stateOf(first)).toMatch(/^Collecting/);
  });
});

describe('rule 1: earlier answers only keep an owner', () => {
  test("every pass over a leak takes the leader's list", async () => {
    const { world, first } = await running([{}], { mode: 'report' });
    leaveRemains(world, first);
    await world.time.run(20 * MINUTE);
    expect(world.stateOf(first)).toMatch(/^Confirmed/);
    expect(await listsDuring(world, 1, () => world.agent!.reconciler.timer.wake(0))).toBe(1);
  });

  test("a leak that only the host shows is judged by the leader's answers", async () => {
    const { world } = await running();
    world.node.leases.set('172.26.64.200', undefined);
    expect(await listsDuring(world, 1, () => world.agent!.reconciler.timer.wake(0))).toBe(1);
  });

  test('a restored snapshot, which ends no blocking query, is seen in the next pass', async () => {
    const { world, first } = await running([{}]);
    world.servers.state = { ...world.servers.state, placements: new Map(), index: 5 };
    await makePass(world);
    expect(world.lastLook!.ledger.owners[`nomad/${first.id}`].memo).toMatchObject({ rewound: true });
  });
});

describe('a follower that hears of no change', () => {
  /** The record is there for a minute, until an operator forces the servers' GC. */
  async function failAndForget(world: World, fail: () => void): Promise<void> {
    fail();
    await world.time.run(MINUTE);
    world.servers.collectGarbage();
  }

  test.each([true, false])('does not hide a failed restore of the only copy (logs: %s)', async (logs) => {
    const { world, first } = await behindCutOffFollower([{ system: true, logs }]);
    await world.time.run(11 * MINUTE);
    await failAndForget(world, () => world.client.failRestore(first, true));
    expect(await changesDuring(world, 30 * MINUTE)).toBe(0);
    expect(world.lastLook!.ledger.owners[`nomad/${first.id}`].memo).toMatchObject({ last: { onlyCopy: true } });
  });

  test('does not hide a failure that the client reports a while after its start', async () => {
    const { world, first } = await behindCutOffFollower([{ system: true, logs: false }]);
    await world.time.run(MINUTE);
    first.supervised = false;
    await failAndForget(world, () => world.servers.update(first, { status: 'failed', allDead: true }));
    expect(await changesDuring(world, 30 * MINUTE)).toBe(0);
    expect(world.stateOf(first)).toBe('Held Forgotten OnlyCopy');
  });

  test('does not delay the removal of what a client has lost', async () => {
    const { world, first } = await behindCutOffFollower();
    leaveRemains(world, first);
    expect(await timeUntilGone(world, first)).toBeLessThan(3 * MINUTE);
  });

  test('does not hide that the client has let go of an allocation', async () => {
    const { world, first } = await behindCutOffFollower();
    await world.time.run(11 * MINUTE);
    world.servers.update(first, { status: 'failed', allDead: true });
    for (const { logmon } of first.tasks) logmon!.connected = false;
    await makePass(world);
    expect(world.stateOf(first)).toBe('Held Terminated OnlyCopy');
  });
});
