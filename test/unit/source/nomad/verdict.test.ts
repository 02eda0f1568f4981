import { describe, expect, test } from '@jest/globals';
import { DEFAULT_KINDS } from '../../../../pkg/model/resource.ts';
import { sweep } from '../../../../pkg/reconcile/sweep.ts';
import { nomadSource } from '../../../../pkg/source/nomad/source.ts';
import { Program } from '../../../sim/program.ts';
import { readersOf } from '../../../sim/readers.ts';
import type { Placement } from '../../../sim/servers.ts';
import { type Job, WEB } from '../../../sim/workload.ts';
import { World } from '../../../sim/world.ts';
import { changesDuring, leaveRemains, makePass, MINUTE, orphan, running, timeUntilGone } from '../../given.ts';

const verdictOf = (world: World) => world.lastLook!.answers[0].judged[0].verdict;

describe('the table', () => {
  test.each<[Partial<Placement>, string | undefined, string]>([
    [{ status: 'pending' }, 'ready', 'Wanted'],
    [{ status: 'running' }, undefined, 'Wanted'],
    [{ status: 'unknown' }, 'disconnected', 'Wanted'],
    [{ status: 'complete' }, 'ready', 'Wanted'],
    [{ desired: 'stop', status: 'lost' }, undefined, 'NodeDeleted'],
    [{ desired: 'stop', status: 'failed', allDead: true }, 'ready', 'Terminated'],
    [{ status: 'complete', allDead: true }, 'down', 'Terminated'],
    [{ desired: 'stop', status: 'lost' }, 'ready', 'Lost'],
    [{ desired: 'stop', status: 'running' }, 'down', 'Lost'],
    [{ desired: 'stop', status: 'running' }, 'ready', 'Stopping'],
    [{ desired: 'stop', status: 'pending' }, 'ready', 'Stopping'],
    [{ desired: 'stop', status: 'unknown' }, 'disconnected', 'Stopping'],
    [{ status: 'failed' }, 'ready', 'Stopping'],
  ])('%j on a node that is %s is %s', async (placement, node, reason) => {
    const { world, first } = await running();
    world.client.kill();
    world.servers.update(first, placement);
    world.servers.state.node = node as 'ready';
    await makePass(world);
    expect(verdictOf(world).reason).toBe(reason);
  });

  test('NodeDeleted outlasts the record', async () => {
    const { world, first } = await running();
    world.client.kill();
    world.servers.update(first, { desired: 'stop', status: 'lost' });
    world.servers.state.node = undefined;
    await makePass(world);
    world.servers.collectGarbage();
    await timeUntilGone(world, first);
    expect(new Set(world.disk.audit.map(({ reason }) => reason))).toEqual(new Set(['NodeDeleted']));
  });

  test('a clean stop is never a leak, not even while the client takes the network down', async () => {
    const { world, first } = await running([{ delayMs: 5000, poststopMs: 3000 }], { intervalMs: 100 });
    const states = new Set<string | undefined>();
    world.listener = { planned: () => states.add(world.stateOf(first)) };
    world.servers.update(first, { desired: 'stop' });
    world.client.sync();
    await world.time.run(20_000);
    expect(world.node.remainsOf(first)).toEqual([]);
    expect(states).toEqual(new Set([undefined]));
  });
});

describe('a live allocation that looks dead', () => {
  test.each([true, false])('is left to the client during a long shutdown after a purge (logs: %s)', async (logs) => {
    const { world, first } = await running([{ logs, delayMs: 3 * MINUTE, poststopMs: 5 * MINUTE }]);
    world.servers.update(first, { desired: 'stop' });
    world.client.sync();
    world.servers.collectGarbage();
    expect(await changesDuring(world, 7 * MINUTE)).toBe(0);
    expect(world.stateOf(first)).toBe(logs ? 'Reported Supervised Finding' : 'Held Forgotten Poststop');
  });

  test('is left to a client that was restarted during its shutdown delay', async () => {
    const world = new World();
    const workload = await world.run({ delayMs: 10 * MINUTE });
    world.servers.update(workload, { desired: 'stop' });
    world.client.sync();
    world.client.kill();
    world.client.start();
    world.servers.collectGarbage();
    world.startAgent();
    expect(await changesDuring(world, 9 * MINUTE)).toBe(0);
    expect(world.stateOf(workload)).toBe('Reported Supervised Finding');
  });

  describe.each<[string, Partial<Job>]>([
    ['exec2', { exec: true, exec2: true }],
    ['Podman', { podman: 'plain' }],
  ])('under %s, which has no helper for a restarted client to connect to,', (_, driver) => {
    async function restartedWhileStopping(job: Partial<Job>, hasPlan: boolean) {
      const world = new World();
      world.servers.hasPodman = driver.podman !== undefined;
      const workload = await world.run({ ...driver, ...job });
      if (hasPlan) world.startAgent();
      await world.time.run(MINUTE);
      world.servers.update(workload, { desired: 'stop' });
      world.client.sync();
      world.servers.collectGarbage();
      await world.time.run(5000);
      world.client.kill();
      world.client.start();
      if (!hasPlan) world.startAgent();
      return { world, workload };
    }

    test('keeps its poststop task', async () => {
      const { world, workload } = await restartedWhileStopping({ poststopMs: 10 * MINUTE }, true);
      expect(await changesDuring(world, 9 * MINUTE)).toBe(0);
      expect(world.stateOf(workload)).toBe('Held Forgotten Poststop');
    });

    test('is Held if its shutdown plan was never seen', async () => {
      const { world, workload } = await restartedWhileStopping({ delayMs: 10 * MINUTE }, false);
      expect(await changesDuring(world, 9 * MINUTE)).toBe(0);
      expect(world.stateOf(workload)).toBe('Held Forgotten NoShutdownPlan');
    });

    test('stays Suspected for the whole of its shutdown delay', async () => {
      const { world, workload } = await restartedWhileStopping({ delayMs: 10 * MINUTE }, true);
      expect(await changesDuring(world, 9 * MINUTE)).toBe(0);
      expect(world.stateOf(workload)).toBe('Suspected Forgotten Grace');
    });
  });

  test('without logs, gets the whole delay again after each restart of the client', async () => {
    const { world, first } = await running([{ logs: false, delayMs: 4 * MINUTE }]);
    world.servers.update(first, { desired: 'stop' });
    world.client.sync();
    world.servers.collectGarbage();
    for (let restarts = 0; restarts < 4; restarts++) {
      expect(await changesDuring(world, 3.5 * MINUTE)).toBe(0);
      world.client.kill();
      world.client.start();
    }
  });

  test.each(['Forgotten', 'Lost'])(
    "is kept, although %s, while the local client's own API answers for it",
    async (verdict) => {
      const { world, first } = await running([{ logs: false }]);
      world.client.deafUntil = Infinity;
      if (verdict === 'Lost') world.servers.update(first, { desired: 'stop', status: 'lost' });
      else world.servers.state.placements.clear();
      expect(await changesDuring(world)).toBe(0);
      expect(world.stateOf(first)).toBe('Reported Supervised Finding');
    },
  );

  test('is Held as the only copy, also after the GC of its record, until it has a successor', async () => {
    const { world, first } = await running([{ system: true }]);
    world.client.failRestore(first, true);
    expect(await changesDuring(world)).toBe(0);
    expect(world.stateOf(first)).toBe('Held Terminated OnlyCopy');
    world.servers.collectGarbage();
    world.client.sync();
    expect(await changesDuring(world)).toBe(0);
    expect(world.stateOf(first)).toBe('Held Forgotten OnlyCopy');
    world.client.schedule(first.job);
    world.oracle.approved.add(first);
    await timeUntilGone(world, first);
  });

  test('stays Held as the only copy although a deposed leader calls it wanted in between', async () => {
    const { world, first } = await running([{ system: true }]);
    const older = world.servers.snapshot();
    world.client.failRestore(first, true);
    await makePass(world);
    world.servers.deposed = older;
    await makePass(world);
    world.servers.deposed = undefined;
    world.servers.collectGarbage();
    world.client.sync();
    expect(await changesDuring(world)).toBe(0);
  });

  test('is Held when the index went back, also after a stale record and after it has caught up', async () => {
    const { world, first } = await running();
    const older = world.servers.snapshot();
    orphan(world, first);
    world.servers.state.index = 3;
    await makePass(world);
    world.servers.deposed = older;
    await makePass(world);
    world.servers.deposed = undefined;
    world.servers.state.index = 500;
    expect(await changesDuring(world)).toBe(0);
    expect(world.stateOf(first)).toBe('Held Forgotten IndexRewound');
  });

  test.each([
    ['NodeNotReady', (world: World) => (world.servers.state.node = 'down')],
    ['ClientDown', (world: World) => world.client.kill()],
  ])('is Held as %s', async (reason, cause) => {
    const { world, first } = await running();
    orphan(world, first);
    cause(world);
    expect(await changesDuring(world)).toBe(0);
    expect(world.stateOf(first)).toBe(`Held Forgotten ${reason}`);
  });

  test('is Held when it has neither a logmon nor a recorded plan', async () => {
    const world = new World();
    const workload = await world.run({ logs: false });
    orphan(world, workload);
    world.startAgent();
    expect(await changesDuring(world)).toBe(0);
    expect(world.stateOf(workload)).toBe('Held Forgotten NoShutdownPlan');
  });
});

test("a dead owner's resources go although the node is unknown and the client is down", async () => {
  const { world, first } = await running();
  leaveRemains(world, first);
  world.client.kill();
  world.servers.state.node = undefined;
  await timeUntilGone(world, first);
  expect(world.node.forwarded.size).toBe(0);
});

test('rule 2: a running owner without proof is left whole, even when it is named', async () => {
  const { world } = await running();
  const stranger = Object.assign(world.node.add({ ...WEB, port: 9000 }), { foreign: true });
  stranger.tasks[0].container = { id: 'f'.repeat(64), running: true };
  world.node.attach(stranger);
  await world.finish(world.sweep(stranger));
  expect(world.oracle.changes + (await changesDuring(world))).toBe(0);
  expect(world.stateOf(stranger)).toBe('Reported Unproven Finding');
});

test("rule 8: allocgc's own allocation is never touched", async () => {
  const { world, first } = await running();
  world.stopAgent();
  orphan(world, first);
  const program = new Program(world);
  const source = nomadSource(
    readersOf(world, program),
    { get: async (path) => world.servers.reply(path) },
    { ownId: first.id },
  );
  const options = { graceMs: 0, collect: new Set(DEFAULT_KINDS), named: new Set([first.id]) };
  const { passResult } = await world.finish(sweep({ ...program.machine, sources: [source] }, options));
  expect([passResult.answers[0].judged[0].verdict.reason, world.oracle.changes]).toEqual(['OwnOwner', 0]);
});
