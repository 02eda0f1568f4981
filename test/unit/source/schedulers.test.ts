import { describe, expect, test } from '@jest/globals';
import { blindness } from '../../../pkg/model/source.ts';
import { KUBERNETES } from '../../sim/kubernetes.ts';
import { SWARM } from '../../sim/swarm.ts';
import { WEB } from '../../sim/workload.ts';
import { World } from '../../sim/world.ts';
import { changesDuring, leaveRemains, makePass, MINUTE, running, timeUntilGone } from '../given.ts';
import { deleteNode } from './given.ts';

describe.each([SWARM, KUBERNETES])('on $name', (scheduler) => {
  test("a deleted node's workloads go, unbraked, also when their records went before the agent's next pass", async () => {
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

  test('rule 1: a cluster that has never known this node is not believed, even about a dead owner', async () => {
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
