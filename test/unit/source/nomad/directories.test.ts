import { describe, expect, jest, test } from '@jest/globals';
import { changesDuring, leaveRemains, makePass, MINUTE, orphan, running, timeUntilGone } from '../../given.ts';
import { also, WITH_DIRECTORIES } from './given.ts';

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

describe('directories', () => {
  test('a directory is a finding until its kind is named', async () => {
    const { world, first } = await running([{ secrets: true }]);
    leaveRemains(world, first);
    await world.time.run(15 * MINUTE);
    expect([first.hasSecrets, first.hasDirectory, world.stateOf(first)]).toEqual([
      false,
      true,
      'Reported Forgotten Finding',
    ]);
    const localReply = jest.spyOn(world, 'localReply');
    await makePass(world);
    expect(localReply).not.toHaveBeenCalled();
    Object.assign(world.settings, also('directory'));
    await world.finish(world.sweep());
    expect(first.hasDirectory).toBe(false);
  });

  test('rule 7: a directory stays, with its secrets, while the server knows its owner', async () => {
    const { world, first } = await running([{ secrets: true, system: true }], also('directory'));
    world.client.failRestore(first, false);
    await timeUntilGone(world, first);
    expect(await changesDuring(world)).toBe(0);
    expect([first.hasSecrets, first.hasDirectory, world.stateOf(first)]).toEqual([true, true, undefined]);
  });

  test('rule 7: a directory stays while a live owner names it as its predecessor', async () => {
    const { world, first } = await running([{}], also('directory'));
    world.client.failRestore(first, false);
    await timeUntilGone(world, first);
    world.servers.collectGarbage();
    expect(await changesDuring(world)).toBe(0);
    orphan(world, world.node.workloads[1]);
    first.hasDirectory = true;
    await world.time.run(15 * MINUTE);
    expect(first.hasDirectory).toBe(false);
  });

  test('rule 7: a directory stays while a mount under it does', async () => {
    const { world, first } = await running([{ secrets: true }], { collect: new Set(['directory']) });
    leaveRemains(world, first);
    expect(await changesDuring(world)).toBe(0);
    expect(world.stateOf(first)).toBe('Held Forgotten InUse');
  });
});
