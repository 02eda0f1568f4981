import { describe, expect, test } from '@jest/globals';
import { blindness } from '../../pkg/model/source.ts';
import { KUBERNETES } from '../sim/kubernetes.ts';
import { SWARM } from '../sim/swarm.ts';
import { KILL_TIMEOUT_MS, PLUGIN, WEB, type Workload } from '../sim/workload.ts';
import { World } from '../sim/world.ts';
import { changesDuring, leaveRemains, makePass, MINUTE, orphan, running, timeUntilGone } from './given.ts';

function deleteNode(world: World, ...workloads: Workload[]): void {
  world.client.kill();
  world.servers.state.node = undefined;
  for (const workload of workloads) world.servers.update(workload, { desired: 'stop', status: 'lost' });
  world.oracle.observe();
}

describe.each([SWARM, KUBERNETES])('on $name', (scheduler) => {
  test("a deleted node's workloads go, unbraked, also when their records went before the agent looked", async () => {
    const { world, workloads, first } = await running([{}, {}, {}, {}], {}, scheduler);
    deleteNode(world, ...workloads);
    world.servers.collectGarbage();
    await timeUntilGone(world, first);
    expect(new Set(world.disk.audit.map(({ reason }) => reason))).toEqual(new Set(['NodeDeleted']));
  });

  test('a change of leader neither loses the cleanup nor hurries it', async () => {
    const { world, first } = await running([{}], {}, scheduler);
    deleteNode(world, first);
    await makePass(world);
    world.servers.distortions.noLeader++;
    expect(await changesDuring(world)).toBe(0);
    world.servers.distortions.noLeader--;
    await makePass(world);
    expect(await timeUntilGone(world, first)).toBeGreaterThanOrEqual(MINUTE);
  });

  test('rule 1: a node that is only down keeps what runs on it', async () => {
    const { world, first } = await running([{}], {}, scheduler);
    deleteNode(world, first);
    world.servers.state.node = 'down';
    expect(await changesDuring(world)).toBe(0);
    expect(world.stateOf(first)).toBe('Held Lost NodeNotReady');
  });

  test('rule 1: a cluster that has never known this node is not believed, even about dead remains', async () => {
    const world = new World(1, {}, scheduler);
    leaveRemains(world, await world.run());
    world.servers.distortions.otherRegion++;
    world.startAgent();
    expect(await changesDuring(world)).toBe(0);
    expect(blindness(world.lastLook!.answers[0])?.reason).toBe('UnknownNode');
  });

  test("rule 2: a static pod, or another node's task, is never touched", async () => {
    const { world } = await running([{}], {}, scheduler);
    const stranger = Object.assign(world.node.add({ ...WEB, network: 'host' }), { foreign: true });
    stranger.tasks[0].container = { id: 'f'.repeat(64), running: true };
    await world.finish(world.sweep(stranger));
    expect(world.oracle.changes + (await changesDuring(world))).toBe(0);
  });
});

test("Swarm's task history stays until its record goes", async () => {
  const { world, first } = await running([{}], {}, SWARM);
  first.tasks[0].container!.running = false;
  first.ended = true;
  world.servers.update(first, { desired: 'stop', status: 'complete', allDead: true });
  expect(await changesDuring(world)).toBe(0);
  world.servers.collectGarbage();
  await timeUntilGone(world, first);
});

describe('a pod', () => {
  test('gets its termination period on top of the grace, and a live kubelet its turn on top of that', async () => {
    const { world, workloads } = await running([{}, {}], {}, KUBERNETES);
    orphan(world, workloads[0]);
    await makePass(world);
    expect(await timeUntilGone(world, workloads[0])).toBeCloseTo(4 * MINUTE + KILL_TIMEOUT_MS, -3);
    deleteNode(world, workloads[1]);
    await makePass(world);
    expect(await timeUntilGone(world, workloads[1])).toBeCloseTo(MINUTE + KILL_TIMEOUT_MS, -3);
  });

  test("leaves its stopped containers to a live kubelet's GC, and is no leak meanwhile", async () => {
    const { world, first } = await running([{}], {}, KUBERNETES);
    leaveRemains(world, first);
    world.node.detach(first);
    expect([await changesDuring(world), world.stateOf(first)]).toEqual([0, undefined]);
    world.client.kill();
    await timeUntilGone(world, first);
  });

  test('is Held when the API server has gone back to before it', async () => {
    const { world, first } = await running([{}], {}, KUBERNETES);
    orphan(world, first);
    world.servers.state.index = 3;
    expect(await changesDuring(world)).toBe(0);
    expect(world.stateOf(first)).toBe('Held Forgotten IndexRewound');
  });

  test('rule 3: leaves its volume staged for a pod that is still waiting for one', async () => {
    const { world, first } = await running([{ volume: 'data' }, PLUGIN], {}, KUBERNETES);
    orphan(world, first);
    world.client.schedule({ ...first.job, port: 9000 }, 60 * MINUTE);
    await timeUntilGone(world, first);
    expect([await changesDuring(world), [...world.node.staged]]).toEqual([0, ['data']]);
  });

  test('rule 3: that the runtime does not list yet keeps its network, while its address is in use', async () => {
    const { world, first } = await running([{}], {}, KUBERNETES);
    const unlisted = world.node.add({ ...first.job, port: 9000 });
    world.node.attach(unlisted);
    unlisted.unlisted = true;
    expect(await changesDuring(world)).toBe(0);
    unlisted.sandbox = undefined;
    await timeUntilGone(world, unlisted);
  });
});
