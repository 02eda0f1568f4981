import { describe, expect, test } from '@jest/globals';
import { remnantsOf } from '../../../sim/kubelet-leaks.ts';
import { KUBERNETES } from '../../../sim/kubernetes.ts';
import { KILL_TIMEOUT_MS, PLUGIN } from '../../../sim/workload.ts';
import { changesDuring, leaveRemains, makePass, MINUTE, orphan, running, timeUntilGone } from '../../given.ts';
import { deleteNode } from '../given.ts';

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

  test("leaves its stopped containers to a live kubelet's GC, and is a leak only when that has not come", async () => {
    const { world, first } = await running([{}], {}, KUBERNETES);
    leaveRemains(world, first);
    world.node.detach(first);
    await makePass(world);
    expect([await changesDuring(world, 2.9 * MINUTE), world.stateOf(first)]).toEqual([0, undefined]);
    expect(await timeUntilGone(world, first)).toBeGreaterThan(MINUTE);
  });

  test('is listed from the watch cache, and by a consistent read only when its verdict changes or a step follows', async () => {
    const lists: string[] = [];
    const { world, first } = await running([{}], {}, KUBERNETES);
    remnantsOf(world).onList = (isCached) => lists.push(isCached ? 'cached' : 'consistent');
    const listsIn = async (ms: number) => (await world.time.run(ms), new Set(lists.splice(0)));
    expect(await listsIn(5 * MINUTE)).toEqual(new Set(['cached']));
    const stale = {};
    remnantsOf(world).staleLists.add(stale);
    await makePass(world);
    remnantsOf(world).staleLists.delete(stale);
    orphan(world, first);
    expect(await listsIn(MINUTE)).toEqual(new Set(['cached', 'consistent']));
    expect(await listsIn(MINUTE)).toEqual(new Set(['cached']));
    // A cache that still has the pod does not end its wait.
    remnantsOf(world).staleLists.add(stale);
    expect(await timeUntilGone(world, first)).toBeLessThan(3 * MINUTE);
    expect(world.oracle.violations).toEqual([]);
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
