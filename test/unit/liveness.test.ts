import { describe, expect, test } from '@jest/globals';
import { livenessOf } from '../../pkg/model/owner.ts';
import { DEFAULT_KINDS } from '../../pkg/model/resource.ts';
import { PLUGIN, type Workload } from '../sim/workload.ts';
import { World } from '../sim/world.ts';
import { changesDuring, leaveRemains, makePass, MINUTE, orphan, running, timeUntilGone } from './given.ts';

const WITH_DIRECTORIES = { collect: new Set([...DEFAULT_KINDS, 'directory']) };

const liveness = (world: World, { id }: Workload) =>
  livenessOf(world.lastLook!.answers[0].judged.find(({ owner }) => owner.id === id)!);

describe('an allocation under a runtime that allocgc cannot list', () => {
  test('is running while another mount namespace binds its directory, also for an approval', async () => {
    const jobs = [{ runtime: 'container', network: 'host', volume: 'data' } as const, PLUGIN];
    const { world, first } = await running(jobs, WITH_DIRECTORIES);
    orphan(world, first);
    await world.finish(world.sweep(first));
    expect(await changesDuring(world)).toBe(0);
    expect([first.published, world.stateOf(first)]).toEqual([true, 'Held Forgotten StillRunning']);
    expect(liveness(world, first)).toEqual({
      is: 'running',
      by: ['directory', 'volume'].map((what) => `process 3 (app) has its ${what} mounted`),
    });
  });

  test('keeps its volume, logmon and directory when nothing shows whether it runs', async () => {
    const jobs = [{ runtime: 'machine', network: 'host', volume: 'data' } as const, PLUGIN];
    const { world, first } = await running(jobs, WITH_DIRECTORIES);
    orphan(world, first);
    expect(await changesDuring(world)).toBe(0);
    expect(world.stateOf(first)).toBe('Held Forgotten RuntimeUnseen');
    expect(liveness(world, first)).toEqual({ is: 'unknown', why: expect.stringContaining('its driver podman') });
  });

  test('loses its empty network at once, and the rest after an approval', async () => {
    const { world, first } = await running([{ runtime: 'machine' }], WITH_DIRECTORIES);
    leaveRemains(world, first);
    await world.time.run(15 * MINUTE);
    expect([world.node.remainsOf(first), world.stateOf(first)]).toEqual([['helper'], 'Held Forgotten RuntimeUnseen']);
    await world.finish(world.sweep(first));
    expect([world.node.remainsOf(first), first.hasDirectory, world.oracle.violations]).toEqual([[], false, []]);
  });

  test("is dead once the server has recorded each task's exit", async () => {
    const { world, first } = await running([{ runtime: 'machine', clearUpMs: 60 * MINUTE, volume: 'data' }, PLUGIN]);
    world.servers.update(first, { desired: 'stop' });
    world.client.sync();
    await world.time.run(2000);
    world.client.kill();
    await timeUntilGone(world, first);
  });

  test.each([
    [true, 'Held Forgotten RuntimeUnseen'],
    [false, 'Reported Forgotten Finding'],
  ])('is what an allocation without a record may be, if the node has such a driver (%s)', async (has, state) => {
    const world = new World();
    world.servers.hasPluginDriver = has;
    const workload = await world.run({ network: 'host' });
    leaveRemains(world, workload);
    world.startAgent();
    await world.time.run(15 * MINUTE);
    expect(world.stateOf(workload)).toBe(state);
  });
});

describe('data gets the protection of a running owner', () => {
  test("a stopped allocation's directory is Held after the index went back, and its network goes", async () => {
    const { world, first } = await running([{}], WITH_DIRECTORIES);
    leaveRemains(world, first);
    world.servers.state.index = 3;
    await makePass(world);
    world.servers.state.index = 500;
    await timeUntilGone(world, first);
    expect(await changesDuring(world)).toBe(0);
    expect([first.hasDirectory, world.stateOf(first)]).toEqual([true, 'Held Forgotten IndexRewound']);
    await world.finish(world.sweep(first));
    expect(first.hasDirectory).toBe(false);
  });

  test.each([
    [4, 3, 'Held Forgotten Brake'],
    [4, 4, undefined],
    [3, 0, undefined],
  ])('of %i dead allocations that are forgotten beside %i others, each is %s', async (dead, others, state) => {
    const { world, workloads, first } = await running(Array(dead + others).fill({}), WITH_DIRECTORIES);
    leaveRemains(world, ...workloads.slice(0, dead));
    await timeUntilGone(world, first);
    await world.time.run(30 * MINUTE);
    expect([world.stateOf(first), first.hasDirectory]).toEqual([state, state !== undefined]);
  });

  test('dead allocations with directories do not brake a running one', async () => {
    const { world, workloads, first } = await running(Array(6).fill({}));
    leaveRemains(world, ...workloads.slice(1));
    orphan(world, first);
    await timeUntilGone(world, first);
  });
});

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
