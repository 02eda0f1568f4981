import { describe, expect, test } from '@jest/globals';
import type { Ledger } from '../../pkg/model/ledger.ts';
import { blindness } from '../../pkg/model/source.ts';
import { amendLedger, paused, resumed, withHold } from '../../pkg/reconcile/operator-commands.ts';
import { sweep } from '../../pkg/reconcile/sweep.ts';
import { DAMAGED } from '../sim/oracle.ts';
import { Program } from '../sim/program.ts';
import { WEB } from '../sim/workload.ts';
import { World } from '../sim/world.ts';
import { changesDuring, leaveRemains, makePass, MINUTE, orphan, running, timeUntilGone } from './given.ts';

const say = (world: World, amend: (ledger: Ledger) => Ledger) =>
  world.finish(amendLedger(new Program(world).machine, amend));
const blindReason = (world: World) => blindness(world.lastLook!.answers[0])?.reason;
const many = (count: number) => Array.from({ length: count }, () => ({}));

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

test('rule 2: a running owner without proof is left whole, even when it is named', async () => {
  const { world } = await running();
  const stranger = Object.assign(world.node.add({ ...WEB, port: 9000 }), { foreign: true });
  stranger.tasks[0].container = { id: 'f'.repeat(64), running: true };
  world.node.attach(stranger);
  await world.finish(world.sweep(stranger));
  expect(world.oracle.changes + (await changesDuring(world))).toBe(0);
  expect(world.stateOf(stranger)).toBe('Reported Unproven Finding');
});

describe('rule 3: any other user is a veto', () => {
  test("a dead owner's lease stays while another's interface holds the address, and its own rules go", async () => {
    const { world, workloads } = await running([{}, { network: 'custom' }]);
    const [dead, heir] = workloads;
    leaveRemains(world, dead);
    dead.sandbox = undefined;
    heir.address = dead.address;
    await world.time.run(5 * MINUTE);
    expect(world.node.remainsOf(dead)).toEqual(['lease']);
    expect(world.node.forwarded).toContain(heir.address);
    expect(world.stateOf(dead)).toBe('Held Forgotten InUse');
  });

  test('forward rules stay for an address that has no lease where we look', async () => {
    const { world, first } = await running([{ network: 'custom' }]);
    Object.assign(first, { hasCache: false, hasRules: false });
    expect(await changesDuring(world)).toBe(0);
  });

  test('unused forward rules wait while an allocation is about to join a network of its own', async () => {
    const { world } = await running();
    world.node.forwarded.add('10.90.0.2');
    world.client.schedule({ ...WEB, network: 'custom', port: 9000 }, 10 * MINUTE);
    expect(await changesDuring(world)).toBe(0);
  });

  test('an empty lease goes after the grace, under the lock', async () => {
    const { world } = await running();
    world.node.leases.set('172.26.64.9', undefined);
    await makePass(world);
    expect(await changesDuring(world, MINUTE - 100)).toBe(0);
    expect(await changesDuring(world, 1000)).toBe(1);
    expect(world.oracle.violations).toEqual([]);
  });
});

test.each([
  'container',
  'process',
  'iptables',
  'ip-lease',
  'netns',
  'client',
  'csi-mount',
  'mount',
  'cgroup',
  'directory',
])('rule 4: nothing goes while the %s listing fails, and the pass is blind', async (kind) => {
  const { world, first } = await running();
  orphan(world, first);
  await makePass(world);
  world.unreadable = [kind];
  expect(await changesDuring(world)).toBe(0);
  expect([blindReason(world), world.stateOf(first)]).toEqual(['HostUnreadable', 'Suspected Forgotten Grace']);
  world.unreadable = [];
  expect(await timeUntilGone(world, first)).toBeGreaterThanOrEqual(MINUTE);
});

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

describe('rule 6: the brake', () => {
  test.each([
    [4, 7, true],
    [4, 8, false],
    [3, 3, false],
  ])('%i of %i running owners turn Forgotten: engaged is %s', async (count, total, engaged) => {
    const { world, workloads, first } = await running(many(total));
    orphan(world, ...workloads.slice(0, count));
    await world.time.run(30 * MINUTE);
    expect([first.running, world.stateOf(first)]).toEqual(
      engaged ? [true, 'Held Forgotten Brake'] : [false, 'Reported Forgotten Finding'],
    );
  });

  test('owners that were collected a moment ago still count', async () => {
    const { world, workloads } = await running(many(5));
    orphan(world, ...workloads.slice(0, 3));
    await timeUntilGone(world, workloads[2]);
    orphan(world, workloads[3]);
    await world.time.run(30 * MINUTE);
    expect(world.stateOf(workloads[3])).toBe('Held Forgotten Brake');
  });

  test('dead remains are never braked', async () => {
    const { world, workloads } = await running(many(40));
    leaveRemains(world, ...workloads);
    await timeUntilGone(world, workloads[39]);
    expect(world.node.leases.size).toBe(0);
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

describe('the ledger and the audit log', () => {
  test('a damaged ledger is set aside, and holds every leak until an operator answers', async () => {
    const { world, first } = await running();
    leaveRemains(world, first);
    world.disk.ledger = DAMAGED;
    expect(await changesDuring(world)).toBe(0);
    expect(world.disk.setAside).toEqual(new Set([DAMAGED]));
    expect(world.stateOf(first)).toBe('Held Forgotten LedgerDamaged');
    await say(world, resumed);
    await timeUntilGone(world, first);
  });

  test("a later release's ledger is neither used nor replaced", async () => {
    const { world, first } = await running();
    leaveRemains(world, first);
    world.disk.ledger = '{"version":2}';
    expect(await changesDuring(world)).toBe(0);
    expect(world.disk.ledger).toBe('{"version":2}');
    await expect(world.finish(world.sweep())).rejects.toThrow('format 2, which takes a later release');
  });

  test('nothing is removed that could not be written to the audit log first', async () => {
    const world = new World();
    const workload = await world.run();
    leaveRemains(world, workload);
    const { machine } = new Program(world);
    const audit = () => Promise.reject(new Error('disk full'));
    const { passResult: last } = await world.finish(
      sweep({ ...machine, audit }, { ...world.settings, named: new Set() }),
    );
    expect(last.ledger.owners[`nomad/${workload.id}`].statuses[0].message).toContain('disk full');
    expect(world.oracle.changes).toBe(0);
  });
});
