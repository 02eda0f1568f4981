import { describe, expect, test } from '@jest/globals';
import { PLUGIN, type Workload } from '../../../sim/workload.ts';
import { World } from '../../../sim/world.ts';
import { changesDuring, leaveRemains, MINUTE, running, timeUntilGone } from '../../given.ts';

describe("rule 12: the client's turn", () => {
  const EAGER = { graceMs: 0, intervalMs: 1000 };

  test.each([false, true])('a sandbox stays while the client clears up (the record is gone: %s)', async (purge) => {
    const { world, first } = await running([{ clearUpMs: 50_000 }], EAGER);
    world.servers.update(first, { desired: 'stop' });
    world.client.sync();
    if (purge) world.servers.collectGarbage();
    expect(await changesDuring(world, 45_000)).toBe(0);
    expect([first.sandbox !== undefined, world.stateOf(first)]).toEqual([true, expect.stringMatching(/^Suspected/)]);
    expect(await changesDuring(world, MINUTE)).toBe(0);
  });

  test('a sandbox goes when the client has not removed it within a minute', async () => {
    const { world, first } = await running([{ clearUpMs: 60 * MINUTE }], EAGER);
    world.servers.update(first, { desired: 'stop' });
    world.client.sync();
    await world.time.run(2000);
    first.clearing = false;
    expect(await timeUntilGone(world, first)).toBeLessThan(70_000);
  });

  test('a client that returns during a teardown gets its turn, although no pass saw it stop the tasks', async () => {
    const { world, first } = await running([{ delayMs: 30_000, clearUpMs: 50_000 }], EAGER);
    world.client.kill();
    world.servers.state.node = undefined;
    world.servers.update(first, { desired: 'stop', status: 'lost' });
    await world.time.run(5000);
    expect(world.stateOf(first)).toBe('Collecting NodeDeleted Teardown');

    world.partitioned++;
    world.client.start();
    expect(await world.time.run(MINUTE, () => first.clearing)).toBe(true);
    await world.time.run(10_000);
    world.partitioned--;
    expect(await changesDuring(world, 35_000)).toBe(0);
    expect([first.sandbox !== undefined, world.stateOf(first)]).toEqual([true, 'Suspected Terminated Grace']);
  });

  /** The client is killed between the end of the leader and the start of the poststop task. */
  async function interrupted(world: World, workload: Workload): Promise<void> {
    world.servers.update(workload, { desired: 'stop' });
    world.client.sync();
    world.servers.collectGarbage();
    await world.time.run(10 * MINUTE, () => !workload.running);
    world.client.kill();
  }

  test('a poststop task keeps its network while the client is down, and then waits out its delay again', async () => {
    const { world, first } = await running([{ delayMs: 8 * MINUTE, poststopMs: 5000 }], EAGER);
    await interrupted(world, first);
    expect(await changesDuring(world)).toBe(0);
    expect(world.stateOf(first)).toBe('Held Forgotten ClientDown');
    world.client.start();
    expect(await world.time.run(10 * MINUTE, () => first.running)).toBe(true);
    expect([first.interface !== undefined, first.hasRules, world.oracle.changes]).toEqual([true, true, 0]);
  });

  test('without a record, a restarted client gets five minutes', async () => {
    const world = new World(1, EAGER);
    const workload = await world.run({ delayMs: 4 * MINUTE, poststopMs: 5000 });
    await interrupted(world, workload);
    world.client.start();
    world.startAgent();
    expect(await world.time.run(10 * MINUTE, () => workload.running)).toBe(true);
    expect([workload.hasRules, world.oracle.changes]).toEqual([true, 0]);
  });

  test('the port of a failed restore comes back at once, also when its volume or its sandbox is left', async () => {
    const { world, workloads } = await running([{ volume: 'data' }, {}, PLUGIN], EAGER);
    world.client.failRestore(workloads[0], false);
    expect(await timeUntilGone(world, workloads[0])).toBeLessThan(3000);
    const { sandbox } = workloads[1];
    world.client.failRestore(workloads[1], false);
    workloads[1].sandbox = sandbox;
    expect(await timeUntilGone(world, workloads[1])).toBeLessThan(3000);
  });

  test('a failed restore, and a client that has lost its state, get no such turn', async () => {
    const { world, workloads } = await running([{}, {}], EAGER);
    world.client.failRestore(workloads[0], false);
    expect(await timeUntilGone(world, workloads[0])).toBeLessThan(3000);
    leaveRemains(world, workloads[1]);
    expect(await timeUntilGone(world, workloads[1])).toBeLessThan(3000);
  });
});
