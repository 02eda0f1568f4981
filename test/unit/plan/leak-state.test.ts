import { describe, expect, test } from '@jest/globals';
import { paused, resumed, withHold } from '../../../pkg/reconcile/operator-commands.ts';
import { changesDuring, leaveRemains, makePass, many, MINUTE, orphan, running, say, timeUntilGone } from '../given.ts';

describe('rule 5: grace', () => {
  const suspect = async () => {
    const { world, first } = await running();
    leaveRemains(world, first);
    await makePass(world);
    await world.time.run(40_000);
    return { world, first };
  };

  test('a leak goes when the grace is over, and no sooner', async () => {
    const { world, first } = await suspect();
    expect(await timeUntilGone(world, first)).toBeCloseTo(20_000, -3);
  });

  test('a restart neither resets the wait nor shortens it', async () => {
    const { world, first } = await suspect();
    world.stopAgent();
    await world.time.run(25_000);
    world.startAgent();
    expect(await timeUntilGone(world, first)).toBeCloseTo(20_000, -3);
  });

  test('blind time does not count', async () => {
    const { world, first } = await suspect();
    world.servers.distortions.noLeader++;
    await world.time.run(10 * MINUTE);
    world.servers.distortions.noLeader--;
    await makePass(world);
    expect(await timeUntilGone(world, first)).toBeCloseTo(20_000, -3);
  });

  test('a jump of the wall clock does not count', async () => {
    const { world, first } = await suspect();
    world.wallSkewMs += 3600_000;
    expect(await timeUntilGone(world, first)).toBeCloseTo(20_000, -3);
  });

  test('two processes do not count the same time twice', async () => {
    const { world, first } = await suspect();
    void world.sweep();
    expect(await timeUntilGone(world, first)).toBeCloseTo(20_000, -3);
  });

  test.each(['bridge', 'host'] as const)(
    "an ended allocation on its replacement's %s port goes, whole, within seconds",
    async (network) => {
      const { world, first } = await running([{ network }]);
      world.client.failRestore(first, true);
      await makePass(world);
      expect(await timeUntilGone(world, first)).toBeLessThan(11_000);
    },
  );

  test('a running, Forgotten one gets the whole grace, even on a wanted port', async () => {
    const { world, first } = await running();
    orphan(world, first);
    await world.run();
    expect(await timeUntilGone(world, first)).toBeGreaterThanOrEqual(MINUTE);
  });
});

describe('rule 9: approval skips waiting, never proof', () => {
  test('naming a Held leak collects it, and no other', async () => {
    const { world, workloads, first } = await running(many(4));
    orphan(world, ...workloads);
    await makePass(world);
    const { collected } = await world.finish(world.sweep(first));
    expect(collected.map(({ owner }) => owner.id)).toEqual([first.id]);
    await world.time.run(30 * MINUTE);
    expect(workloads.map((workload) => workload.running)).toEqual([false, true, true, true]);
  });

  test('naming a wanted owner does nothing, now or when it leaks', async () => {
    const { world, first } = await running([{}], { mode: 'report' });
    await world.finish(world.sweep(first));
    orphan(world, first);
    expect(world.oracle.changes + (await changesDuring(world))).toBe(0);
  });

  test('an approval lapses when the verdict changes', async () => {
    const { world, first } = await running([{ system: true, delayMs: MINUTE }], { mode: 'report' });
    world.client.failRestore(first, true);
    void world.sweep(first);
    await world.time.run(10_000);
    expect(world.stateOf(first)).toBe('Collecting Terminated Teardown');
    world.servers.collectGarbage();
    world.client.sync();
    expect(await changesDuring(world)).toBe(0);
  });

  test('a hold, given while the owner is wanted, beats an approval', async () => {
    const { world, first } = await running();
    await say(world, (ledger) => withHold(ledger, [first.id], true));
    orphan(world, first);
    await world.finish(world.sweep(first));
    expect(world.oracle.changes + (await changesDuring(world))).toBe(0);
    await say(world, (ledger) => withHold(ledger, [first.id], false));
    await timeUntilGone(world, first);
  });

  test('an approval that a hold has refused is not acted on at the release', async () => {
    const { world, first } = await running([{}], { mode: 'report' });
    await say(world, (ledger) => withHold(ledger, [first.id], true));
    orphan(world, first);
    await world.finish(world.sweep(first));
    await say(world, (ledger) => withHold(ledger, [first.id], false));
    expect([await changesDuring(world), world.stateOf(first)]).toEqual([0, 'Confirmed Forgotten NotEnforced']);
  });

  test('a pause, given while the owner is wanted, beats an approval', async () => {
    const { world, first } = await running();
    await say(world, paused);
    orphan(world, first);
    await expect(world.finish(world.sweep(first))).rejects.toThrow('this node is paused');
    expect(world.oracle.changes + (await changesDuring(world))).toBe(0);
    await say(world, resumed);
    await timeUntilGone(world, first);
  });
});
