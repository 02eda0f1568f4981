import { expect, test } from '@jest/globals';
import { paused, withHold } from '../../../pkg/reconcile/operator-commands.ts';
import { operatorSays } from '../../sim/operator-events.ts';
import type { Job } from '../../sim/workload.ts';
import type { Settings } from '../../sim/world.ts';
import { changesDuring, leaveRemains, MINUTE, running } from '../given.ts';

async function reported(settings: Partial<Settings> = {}, job?: Partial<Job>) {
  const { world, first } = await running([job ?? {}], { mode: 'report', reports: 'kubernetes', ...settings });
  if (job) world.client.failRestore(first, true);
  else leaveRemains(world, first);
  await world.time.run(35_000);
  const leak = () => world.api.all('leaks')[0];
  const say = (spec: object, plural = 'leaks') => {
    world.api.say(plural, world.api.all(plural)[0], spec);
    return world.time.run(3000);
  };
  const approve = () => (world.oracle.approved.add(first), say({ approved: true }));
  expect(leak().spec).toMatchObject({ owner: { id: first.id }, approved: false, hold: false });
  return { world, first, leak, say, approve };
}

test('an approval on the object collects a leak in report mode, without waiting for the timer', async () => {
  const { world, first, leak, approve } = await reported();
  expect(await changesDuring(world)).toBe(0);
  await approve();
  expect([world.node.remainsOf(first), leak().status.phase]).toEqual([[], 'Collected']);
});

test('while nothing changes, only heartbeats are written', async () => {
  const { world } = await reported();
  await world.time.run(2 * MINUTE);
  const before = world.api.writes;
  await world.time.run(60 * MINUTE);
  expect(world.api.writes - before).toBeGreaterThanOrEqual(10);
  expect(world.api.writes - before).toBeLessThanOrEqual(12);
});

test('an approval given for a verdict that has since changed collects nothing, and can be given again', async () => {
  const { world, first, leak, approve } = await reported({}, { system: true });
  expect(leak().status).toMatchObject({ phase: 'Held', reason: 'Terminated' });
  world.stopAgent();
  await approve();
  world.servers.collectGarbage();
  world.client.sync();
  world.startAgent();
  expect(await changesDuring(world)).toBe(0);
  expect(leak()).toMatchObject({ spec: { approved: false }, status: { phase: 'Held', reason: 'Forgotten' } });
  await approve();
  await world.time.run(MINUTE);
  expect(world.node.remainsOf(first)).toEqual([]);
});

test('an approval ends with its object, and a hold does not', async () => {
  const { world, leak, say, approve } = await reported();
  await say({ hold: true });
  await approve();
  expect(leak().status).toMatchObject({ phase: 'Held', hold: true, approved: true });
  world.api.delete('leaks', leak());
  expect(await changesDuring(world)).toBe(0);
  expect(leak().status).toMatchObject({ phase: 'Held', hold: true, approved: false });
  await say({ hold: false });
  expect([await changesDuring(world), leak().status.phase]).toEqual([0, 'Confirmed']);
});

test('an object that is restored from a backup approves nothing', async () => {
  const { world, leak } = await reported();
  world.stopAgent();
  const { metadata, spec, ...rest } = leak();
  world.api.delete('leaks', leak());
  const body = { ...rest, metadata, spec: { ...spec, approved: true } };
  await world.api.client(async () => undefined).create(body as never);
  world.startAgent();
  expect([await changesDuring(world), leak().spec.approved]).toEqual([0, false]);
});

test('an object that is read for the first time releases no hold', async () => {
  const { world, first, leak } = await reported({ mode: 'enforce' });
  world.stopAgent();
  await world.finish(operatorSays(world, (ledger) => ({ ...withHold(ledger, [first.id], true), applied: {} })));
  world.startAgent();
  expect([await changesDuring(world), leak().status.hold]).toEqual([0, true]);
});

test.each(['hold', 'paused'])('a %s on the node beats an earlier release that no agent has read', async (field) => {
  const { world, first, say } = await reported({ mode: 'enforce' });
  const plural = field === 'hold' ? 'leaks' : 'nodereports';
  await say({ [field]: true }, plural);
  world.stopAgent();
  await say({ [field]: false }, plural);
  await world.finish(
    operatorSays(world, (ledger) => (field === 'hold' ? withHold(ledger, [first.id], true) : paused(ledger))),
  );
  world.startAgent();
  expect(await changesDuring(world)).toBe(0);
  await say({ [field]: false }, plural);
  expect(world.node.remainsOf(first)).toEqual([]);
});
