import { describe, expect, test } from '@jest/globals';
import { pause } from '../../../pkg/model/clock.ts';
import { sweep } from '../../../pkg/reconcile/sweep.ts';
import type { StepHook } from '../../../pkg/reconcile/teardown.ts';
import { Program } from '../../sim/program.ts';
import { WEB } from '../../sim/workload.ts';
import { changesDuring, leaveRemains, MINUTE, orphan, running, timeUntilGone } from '../given.ts';
import { leakedNetworks } from './given.ts';

test('a task that starts while a slow server is asked keeps its network', async () => {
  const { world, first } = await running();
  leaveRemains(world, first);
  world.replyMs = 4000;
  const hasOnlyNetwork = () => !first.sandbox && first.tasks.every(({ container }) => !container);
  expect(await world.time.run(5 * MINUTE, hasOnlyNetwork)).toBe(true);
  await world.time.run(1000);
  first.tasks[0].container = { id: world.node.serial(64), running: true, startedAt: world.time.now };
  await world.time.run(10_000);
  expect([first.hasRules, world.node.leases.size, world.oracle.violations]).toEqual([true, 1, []]);
  await timeUntilGone(world, first);
});

describe("host-local's lock", () => {
  test('is free while a slow server is asked, and the leak still goes', async () => {
    const { world, first } = await running();
    orphan(world, first);
    world.replyMs = 4000;
    expect(await timeUntilGone(world, first)).toBeLessThan(5 * MINUTE);
  });

  test.each([
    ['a command', 'before effect'],
    ['a listing', 'read'],
  ] as const)('is let go within a second when %s hangs under it', async (_, point) => {
    const { world, first } = await leakedNetworks(1);
    world.ipamLock.take(() => undefined);
    await world.time.run(5 * MINUTE, () => world.oracle.changes > 0);
    world.traps.push({ point, skip: 0, does: 'hang' });
    world.ipamLock.release();
    await world.time.run(100);
    expect([world.traps, world.ipamLock.held]).toEqual([[], true]);
    await world.time.run(899);
    expect(world.ipamLock.held).toBe(false);
    await timeUntilGone(world, first);
  });

  test('is let go between batches, so that a new workload gets its address', async () => {
    const { world } = await leakedNetworks(230);
    await world.time.run(5 * MINUTE, () => world.node.forwarded.size < 230);
    expect([world.node.forwarded.size > 0, world.ipamLock.held]).toEqual([true, false]);
    await world.time.run(MINUTE);
    expect([world.node.leases.size, world.oracle.violations]).toEqual([0, []]);
  });

  test('is not used on an answer that a slow step has made old', async () => {
    const { world, first } = await leakedNetworks(1);
    const { machine } = new Program(world);
    const hook: StepHook = async (when, step) => {
      if (when !== 'before' || step !== 'lease') return;
      world.servers.place(Object.assign(first, { ended: false }));
      await pause(machine.clock, 11_000);
    };
    world.stopAgent();
    await world.finish(sweep({ ...machine, hook }, { ...world.settings, named: new Set() }));
    expect(world.node.remainsOf(first)).toEqual(['lease']);
  });

  test.each(['bridge', 'custom'] as const)(
    'forward rules stay when their address was given out in a %s network after the server was asked',
    async (network) => {
      const { world } = await running();
      const address = network === 'bridge' ? '172.26.64.3' : '10.90.0.2';
      world.node.forwarded.add(address);
      world.ipamLock.take(() => undefined);
      await world.time.run(5 * MINUTE, () => world.disk.audit.length > 0);
      const successor = world.client.schedule({ ...WEB, network, port: 9000 }, MINUTE);
      world.node.attach(successor);
      expect(successor.address).toBe(address);
      world.ipamLock.release();
      expect(await changesDuring(world, 30_000)).toBe(0);
    },
  );

  test('that another program never lets go of makes the step fail, and a sweep end', async () => {
    const { world, first } = await leakedNetworks(1);
    world.stopAgent();
    world.ipamLock.take(() => undefined);
    await world.finish(world.sweep());
    expect([world.stateOf(first), world.node.leases.size]).toEqual(['Failed Forgotten StepFailed', 1]);
  });
});
