import { describe, expect, test } from '@jest/globals';
import { livenessOf } from '../../../../pkg/model/owner.ts';
import { PLUGIN, type Workload } from '../../../sim/workload.ts';
import { World } from '../../../sim/world.ts';
import { changesDuring, leaveRemains, MINUTE, orphan, running, timeUntilGone } from '../../given.ts';
import { WITH_DIRECTORIES } from './given.ts';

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
    expect(liveness(world, first)).toEqual({ is: 'unknown', why: expect.stringContaining('its driver virt') });
  });

  test.each([true, false])('counts as running for the brake (directory: %s)', async (hasDirectory) => {
    const { world, first } = await running([{ runtime: 'machine', network: 'host' }, {}, {}, {}]);
    const [, ...others] = world.node.workloads;
    first.hasDirectory = hasDirectory;
    orphan(world, first, ...others);
    expect(await changesDuring(world)).toBe(0);
    expect(others.map((one) => world.stateOf(one))).toEqual(Array(3).fill('Held Forgotten Brake'));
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
