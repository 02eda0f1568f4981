import { describe, expect, test } from '@jest/globals';
import { pause } from '../../pkg/model/clock.ts';
import { sweep } from '../../pkg/reconcile/sweep.ts';
import type { StepHook } from '../../pkg/reconcile/teardown.ts';
import { Program } from '../sim/program.ts';
import { NOMAD } from '../sim/scheduler.ts';
import { SWARM } from '../sim/swarm.ts';
import { WEB } from '../sim/workload.ts';
import { World } from '../sim/world.ts';
import { changesDuring, leaveRemains, makePass, MINUTE, orphan, running, timeUntilGone } from './given.ts';

const many = (count: number) => Array.from({ length: count }, () => ({}));

/** Dead remains of which only the network is left. */
async function leakedNetworks(count: number) {
  const given = await running(many(count));
  leaveRemains(given.world, ...given.workloads);
  for (const workload of given.workloads) {
    Object.assign(workload, { sandbox: undefined, hasDirectory: false });
    Object.assign(workload.tasks[0], { container: undefined, logmon: undefined, logger: undefined });
  }
  return given;
}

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
      const heir = world.client.schedule({ ...WEB, network, port: 9000 }, MINUTE);
      world.node.attach(heir);
      expect(heir.address).toBe(address);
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

test('more leaks than a slow server can answer for in one pass go a few at a time', async () => {
  const { world } = await leakedNetworks(70);
  world.replyMs = 4000;
  await world.time.run(30 * MINUTE, () => world.node.leases.size === 0);
  expect([world.node.leases.size, world.oracle.violations]).toEqual([0, []]);
});

describe('two sources on one host', () => {
  async function both(leaking = true) {
    const nomad = new World(1, {}, NOMAD);
    const swarm = new World(1, {}, SWARM, nomad);
    const [allocation, task] = [await nomad.run(), await swarm.run()];
    nomad.startAgent();
    await nomad.time.run(1000);
    if (leaking) orphan(nomad, allocation);
    if (leaking) orphan(swarm, task);
    return { nomad, swarm, allocation, task };
  }

  test.each([0, 4000, 10 * MINUTE])("replies that take %i ms do not delay the other source's leak", async (ms) => {
    const { nomad, swarm, allocation } = await both();
    swarm.replyMs = ms;
    await makePass(nomad);
    expect(await timeUntilGone(nomad, allocation)).toBeCloseTo(MINUTE, -3);
  });

  test("a slow source's own leak goes too, after its whole grace", async () => {
    const { nomad, swarm, task } = await both();
    swarm.replyMs = 4000;
    await makePass(nomad);
    expect(await timeUntilGone(swarm, task)).toBeGreaterThan(MINUTE);
  });

  test("a sweep collects one source's leak on time while the other's server hangs", async () => {
    const { nomad, swarm, allocation } = await both();
    nomad.stopAgent();
    swarm.replyMs = 10 * MINUTE;
    const sweeping = nomad.sweep();
    expect(await timeUntilGone(nomad, allocation)).toBeCloseTo(MINUTE, -3);
    const { passResult: last } = await nomad.finish(sweeping);
    expect(last.answers.map(({ blind }) => blind?.reason)).toEqual([undefined, 'Timeout']);
  });

  test("one source's looks do not count as time for the other while that is blind", async () => {
    const { nomad, swarm, task } = await both();
    await makePass(nomad);
    swarm.replyMs = 10 * MINUTE;
    await nomad.time.run(5 * MINUTE);
    swarm.replyMs = 0;
    expect(await timeUntilGone(swarm, task)).toBeGreaterThanOrEqual(MINUTE);
  });

  test('a healthy node does not rewrite its ledger', async () => {
    const { nomad } = await both(false);
    const texts = new Set<string | undefined>();
    nomad.listener = { planned: () => texts.add(nomad.disk.ledger) };
    await nomad.time.run(5 * MINUTE);
    expect(texts.size).toBe(1);
  });
});
