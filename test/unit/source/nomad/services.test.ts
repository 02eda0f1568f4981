import { expect, test } from '@jest/globals';
import { DEFAULT_KINDS } from '../../../../pkg/model/resource.ts';
import { strangersService } from '../../../sim/consul.ts';
import type { World } from '../../../sim/world.ts';
import { blindReason, changesDuring, leaveRemains, MINUTE, orphan, running, say, timeUntilGone } from '../../given.ts';

const steps = ({ disk }: World) => disk.audit.map(({ step }) => step);
const unseen = ({ lastLook }: World) => lastLook!.answers[0].unseen;
const WITH_DIRECTORY = { collect: new Set([...DEFAULT_KINDS, 'directory']) };

test('services go first, and the whole shutdown delay follows, however long they took', async () => {
  const { world, workloads, first } = await running([{ services: true, delayMs: 20_000 }, { services: true }]);
  world.traps.push({ point: 'before effect', skip: 0, does: 'stall' });
  orphan(world, first);
  await world.time.run(5 * MINUTE, () => first.services.length === 0);
  const goneAt = world.time.now;
  expect([first.running, steps(world)]).toEqual([true, ['deregister']]);
  await timeUntilGone(world, first);
  expect(first.tasks[0].signalledAt).toBeGreaterThanOrEqual(goneAt + 20_000);
  expect(workloads[1].services).toHaveLength(2);
});

test('after a hold, the shutdown delay begins again although the services have gone', async () => {
  const { world, first } = await running([{ services: true, delayMs: 100_000 }], { graceMs: 0 });
  orphan(world, first);
  await world.time.run(5 * MINUTE, () => first.services.length === 0);
  await say(world, (ledger) => ({ ...ledger, paused: true }));
  await world.time.run(5 * MINUTE);
  await say(world, (ledger) => ({ ...ledger, paused: false }));
  const resumedAt = world.time.now;
  await timeUntilGone(world, first);
  expect(first.tasks[0].signalledAt).toBeGreaterThanOrEqual(resumedAt + 100_000);
});

test('a running owner that is held keeps its services', async () => {
  const { world, first } = await running([{ services: true, system: true }]);
  world.client.failRestore(first, true);
  expect(await changesDuring(world)).toBe(0);
  expect([world.stateOf(first), first.services.length]).toEqual(['Held Terminated OnlyCopy', 2]);
});

test("another cluster's service stays, as a finding", async () => {
  const { world } = await running();
  const stranger = strangersService(world);
  expect(await changesDuring(world)).toBe(0);
  expect([world.stateOf(stranger), stranger.services]).toEqual(['Reported Unproven Finding', ['http']]);
});

test('without proof, the rest of a dead owner is collected and its service stays', async () => {
  const { world } = await running();
  const stranger = strangersService(world);
  world.node.attach(stranger);
  stranger.sandbox = undefined;
  await timeUntilGone(world, stranger);
  await world.time.run(MINUTE);
  expect(world.lastLook!.ledger.collected.map(({ owner }) => owner.id)).toContain(stranger.id);
  expect([world.stateOf(stranger), stranger.services]).toEqual(['Reported Unproven Finding', ['http']]);
});

test.each(['consul', 'consul reads', 'consul writes'])(
  'while %s is down, all the rest goes, and the ledger proves the service later',
  async (trouble) => {
    const { world, first } = await running([{ services: true }], WITH_DIRECTORY);
    world.unreadable.push(trouble);
    orphan(world, first);
    await timeUntilGone(world, first);
    await world.time.run(60 * MINUTE);
    expect([first.hasDirectory, first.services.length, blindReason(world)]).toEqual([false, 2, undefined]);
    expect(unseen(world)?.daemon).toBe(trouble === 'consul writes' ? undefined : 'consul');

    world.unreadable = [];
    await world.time.run(10 * MINUTE);
    expect([first.services, unseen(world), world.lastLook!.ledger.owners]).toEqual([[], undefined, {}]);
    expect(world.oracle.violations).toEqual([]);
  },
);

test('a leak whose service can no longer be seen is not Collected', async () => {
  const { world, first } = await running([{ services: true }]);
  leaveRemains(world, first);
  await world.time.run(MINUTE, () => world.stateOf(first) !== undefined);
  world.unreadable.push('consul');
  await timeUntilGone(world, first);
  await world.time.run(2 * MINUTE);
  expect([world.stateOf(first), world.lastLook!.ledger.collected]).toEqual(['Failed Forgotten StepFailed', []]);
  world.unreadable = [];
  await world.time.run(2 * MINUTE);
  expect([first.services, world.lastLook!.ledger.collected.length]).toEqual([[], 1]);
});

test('a Consul that is down is not missed when services are not collected', async () => {
  const { world } = await running([{ services: true }], { collect: new Set(['container']) });
  world.unreadable.push('consul');
  await world.time.run(MINUTE);
  expect([unseen(world), blindReason(world)]).toEqual([undefined, undefined]);
});
