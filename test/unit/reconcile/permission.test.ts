import { describe, expect, test } from '@jest/globals';
import { holdOwner, pauseNode } from '../../sim/operator-events.ts';
import type { Workload } from '../../sim/workload.ts';
import type { World } from '../../sim/world.ts';
import { changesDuring, leaveRemains, makePass, MINUTE, orphan, running, timeUntilGone } from '../given.ts';
import { during, resume, timeFor } from './given.ts';

const COMMANDS: [string, (world: World, workload: Workload) => Promise<boolean>][] = [
  ['pause', pauseNode],
  ['hold', holdOwner],
];

describe.each(COMMANDS)('%s', (_, command) => {
  test.each(['before effect', 'ask'] as const)('returns at once while a call hangs at: %s', async (point) => {
    const { world, first } = await running();
    orphan(world, first);
    await during(world, point, 'hang');
    expect(world.hostLock.held).toBe(true);
    expect(await timeFor(world, command(world, first))).toBeLessThan(1000);
    expect([await changesDuring(world), first.running]).toEqual([0, true]);
  });

  test.each(['the agent', 'a sweep'])('stops a signal that %s has queued, and that is no failure', async (who) => {
    const { world, first } = await running([{}], { mode: who === 'a sweep' ? 'report' : 'enforce' });
    const results: boolean[] = [];
    world.listener = { planned: ({ failures }) => results.push(...failures.map(() => false)) };
    orphan(world, first);
    if (who === 'a sweep') void world.sweep();
    await during(world, 'before effect', 'stall');
    await world.finish(command(world, first));
    expect([await changesDuring(world), first.running, results]).toEqual([0, true, []]);
  });

  test('stops the SIGKILL that would follow a SIGTERM', async () => {
    const { world, first } = await running([{ stubborn: true }]);
    orphan(world, first);
    await world.time.run(5 * MINUTE, () => first.tasks[0].signalledAt !== undefined);
    await during(world, 'before effect', 'stall');
    await world.finish(command(world, first));
    expect([await changesDuring(world), first.running]).toEqual([0, true]);
  });

  test('is not undone by a pass that is writing the ledger', async () => {
    const { world, first } = await running();
    leaveRemains(world, first);
    await during(world, 'before write', 'stall');
    await world.finish(command(world, first));
    expect([await changesDuring(world), world.stateOf(first)]).toEqual([0, expect.stringMatching(/^Held/)]);
  });
});

test('a hold on one owner of a batch does not keep the others', async () => {
  const { world, workloads } = await running([{}, {}]);
  leaveRemains(world, ...workloads);
  await during(world, 'before effect', 'stall');
  await world.finish(holdOwner(world, workloads[0]));
  expect(await timeUntilGone(world, workloads[1])).toBeLessThan(5000);
  expect(world.node.remainsOf(workloads[0])).toContain('lease');
});

test('a hold on an owner that is newer than the pass under way outlasts that pass', async () => {
  const { world } = await running();
  await during(world, 'ask', 'stall');
  const late = await world.run({ port: 9000 });
  await world.finish(holdOwner(world, late));
  leaveRemains(world, late);
  expect([await changesDuring(world), world.stateOf(late)]).toEqual([0, 'Held Forgotten OperatorHold']);
});

describe('on Kubernetes objects', () => {
  async function reported() {
    const { world, first } = await running([{}], { mode: 'report', reports: 'kubernetes' });
    orphan(world, first);
    await makePass(world);
    await world.time.run(5000);
    const say = (plural: string, spec: object) => {
      world.api.say(plural, world.api.all(plural)[0], spec);
      return world.time.run(1000);
    };
    return { world, first, say };
  }
  const FIELDS = [
    ['nodereports', { paused: true }],
    ['leaks', { hold: true }],
  ] as const;

  test.each(FIELDS)('%s %j stops a sweep that has the host lock', async (plural, spec) => {
    const { world, first, say } = await reported();
    void world.sweep();
    await during(world, 'before effect', 'stall');
    await say(plural, spec);
    expect([await changesDuring(world), first.running]).toEqual([0, true]);
  });

  test.each(FIELDS)("%s %j stops the agent's own step before it can be stored", async (plural, spec) => {
    const { world, first, say } = await reported();
    world.api.say('leaks', world.api.all('leaks')[0], { approved: true });
    await during(world, 'before effect', 'stall');
    world.disk.full++;
    await say(plural, spec);
    expect([await changesDuring(world), first.running]).toEqual([0, true]);
  });

  test.each([
    ['the agent runs', 'report'],
    ['the agent runs', 'node'],
    ['no agent runs', 'report'],
    ['no agent runs', 'node'],
  ])('an approval given while %s and the %s is paused is dropped, and can be given again', async (agent, where) => {
    const { world, first, say } = await reported();
    if (agent === 'no agent runs') world.stopAgent();
    await (where === 'node' ? world.finish(pauseNode(world)) : say('nodereports', { paused: true }));
    await say('leaks', { approved: true });
    await (where === 'node' ? resume(world) : say('nodereports', { paused: false }));
    if (!world.agent) world.startAgent();
    expect([await changesDuring(world), world.api.all('leaks')[0].spec.approved]).toEqual([0, false]);
    world.oracle.approved.add(first);
    world.api.say('leaks', world.api.all('leaks')[0], { approved: true });
    await timeUntilGone(world, first);
  });
});
