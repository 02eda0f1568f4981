import { describe, expect, test } from '@jest/globals';
import { PATHS } from '../../../pkg/fleet/nomad/paths.ts';
import { withHold } from '../../../pkg/reconcile/operator-commands.ts';
import { COMMANDS, cutOff, REPORT, send } from '../../sim/fleet-events.ts';
import { holdOwner, pauseNode } from '../../sim/operator-events.ts';
import { DAMAGED } from '../../sim/oracle.ts';
import type { Settings } from '../../sim/world.ts';
import { makePass, MINUTE, say, timeUntilGone } from '../given.ts';
import { changesSoon, during, reportedOrphan, resume } from './given.ts';

const reported = (settings: Partial<Settings> = {}) => reportedOrphan({ reports: 'nomad', ...settings });
const STOPS = [
  ['hold', 'release', 'Held Forgotten OperatorHold'],
  ['pause', 'resume', 'Held Forgotten Paused'],
] as const;

describe.each(STOPS)('a sent %s', (stop, end, held) => {
  test(`keeps a leak until its ${end}, and both are recorded with who gave them`, async () => {
    const { world, first, taken, give } = await reported();
    await give(send(world, stop));
    expect([await changesSoon(world), world.stateOf(first)]).toEqual([0, held]);
    await send(world, end);
    await timeUntilGone(world, first);
    expect(taken).toMatchObject([stop, end].map((command) => ({ command, by: 'ana', refused: undefined })));
  });

  test(`and its ${end} are taken in order when they arrive together`, async () => {
    const { world, first } = await reported();
    cutOff(world, 5000);
    await send(world, stop);
    await send(world, end);
    await timeUntilGone(world, first);
  });

  test('outlasts the list that it was in', async () => {
    const { world, first, give, restart } = await reported();
    await give(send(world, stop));
    world.variables.purge(COMMANDS);
    await restart();
    expect([await changesSoon(world), world.stateOf(first)]).toEqual([0, held]);
  });

  test('stops a signal that a sweep has queued', async () => {
    const { world, first, give } = await reported({ mode: 'report' });
    void world.sweep();
    await during(world, 'before effect', 'stall');
    await give(send(world, stop));
    expect([await changesSoon(world), first.running]).toEqual([0, true]);
  });

  test("stops the agent's own signal before the ledger can be written", async () => {
    const { world, first, give } = await reported();
    await during(world, 'before effect', 'stall');
    world.disk.full++;
    await give(send(world, stop));
    expect([await changesSoon(world), first.running]).toEqual([0, true]);
  });

  test('counts although the report that its operator saw is out of date', async () => {
    const { world, first, give } = await reported();
    cutOff(world, 5000);
    await world.finish(pauseNode(world));
    await resume(world);
    await give(send(world, stop));
    expect([await changesSoon(world), world.stateOf(first)]).toEqual([0, held]);
  });

  test(`is not ended by an older ${end} that a restored snapshot brings back`, async () => {
    const { world, first, give, restart } = await reported();
    world.stopAgent();
    await send(world, end);
    const snapshot = world.variables.snapshot();
    world.variables.purge(COMMANDS);
    await restart();
    await give(send(world, stop));
    world.variables.restore(snapshot);
    expect([await changesSoon(world), world.stateOf(first)]).toEqual([0, held]);
  });

  test(`can be ended at the first try after the list was deleted`, async () => {
    const { world, first, give } = await reported();
    await give(send(world, stop));
    world.variables.purge(COMMANDS);
    await send(world, end);
    await timeUntilGone(world, first);
  });
});

describe.each(STOPS)('a %s on the node', (stop, end, held) => {
  const onNode = stop === 'hold' ? holdOwner : pauseNode;

  test(`is not ended by a ${end} that was sent before it, which is refused with the reason`, async () => {
    const { world, first, taken } = await reported();
    cutOff(world, 5000);
    await send(world, end);
    await world.finish(onNode(world, first));
    expect([await changesSoon(world), world.stateOf(first)]).toEqual([0, held]);
    expect(taken).toMatchObject([{ command: end, refused: expect.stringContaining('has changed since it was given') }]);
  });

  test(`is not ended by a ${end} that was meant for a ledger that has been lost`, async () => {
    const { world, first, give, restart } = await reported();
    await give(world.finish(onNode(world, first)));
    await makePass(world);
    await world.time.run(2000);
    await give(send(world, end));
    world.stopAgent();
    world.disk.ledger = undefined;
    await world.finish(onNode(world, first));
    await restart();
    expect([await changesSoon(world), world.stateOf(first)]).toEqual([0, held]);
  });
});

test('a command is taken once, also after a restart', async () => {
  const { world, first, taken, give, restart } = await reported();
  await give(send(world, 'hold'));
  await say(world, (ledger) => withHold(ledger, [first.id], false));
  world.oracle.held.clear();
  await restart();
  await timeUntilGone(world, first);
  expect(taken).toHaveLength(1);
});

test('a resume answers for one damaged ledger, and not for the next', async () => {
  const { world, first, give } = await reported({ mode: 'report' });
  const damage = async () => ((world.disk.ledger = DAMAGED), await makePass(world), world.time.run(2000));
  await damage();
  await give(send(world, 'resume'));
  expect(world.stateOf(first)).not.toContain('LedgerDamaged');
  await damage();
  expect(world.stateOf(first)).toBe('Held Forgotten LedgerDamaged');
});

describe('a sent approval', () => {
  test('removes a leak in report mode, and the audit log names who gave it', async () => {
    const { world, first } = await reported({ mode: 'report' });
    await send(world, 'approve');
    await timeUntilGone(world, first, 10_000);
    expect(new Set(world.disk.audit.map(({ approvedBy }) => approvedBy))).toEqual(new Set(['ana']));
  });

  test.each(STOPS)('is refused during a %s, and does not count after the %s', async (stop, end) => {
    const { world, first, taken, give } = await reported({ mode: 'report' });
    for (const action of [stop, 'approve', end] as const) await give(send(world, action));
    expect([await changesSoon(world), first.running]).toEqual([0, true]);
    expect(taken.map(({ refused }) => refused)).toEqual([undefined, expect.stringMatching(/paused|holds/), undefined]);
  });

  test('does not count after a pause on the node that has ended before it arrives', async () => {
    const { world, first } = await reported({ mode: 'report' });
    cutOff(world, 5000);
    await send(world, 'approve');
    await world.finish(pauseNode(world));
    await resume(world);
    expect([await changesSoon(world), first.running]).toEqual([0, true]);
  });

  test('does not count for a later leak of the same owner', async () => {
    const { world, first, taken, restart } = await reported({ mode: 'report' });
    world.stopAgent();
    await send(world, 'approve');
    await say(world, (ledger) => {
      const entry = ledger.owners[`nomad/${first.id}`];
      const statuses = entry.statuses.map((status) => ({ ...status, firstSeen: '2026-01-02T00:00:00.000Z' }));
      return { ...ledger, owners: { [`nomad/${first.id}`]: { ...entry, statuses } } };
    });
    await restart();
    expect([await changesSoon(world), taken[0].refused]).toEqual([0, 'it is no longer the leak that was shown']);
  });

  test('of a wanted owner that a forged report shows as a leak removes nothing', async () => {
    const { world, first, taken, give } = await reported({ mode: 'report' });
    const wanted = await world.run({ name: 'wanted', port: 9000 });
    await world.time.run(MINUTE);
    const { items } = world.variables.get(REPORT)!;
    world.variables.put(REPORT, { ...items, leaks: items.leaks.replaceAll(first.id, wanted.id) });
    await give(send(world, 'approve', wanted));
    expect([await changesSoon(world), wanted.running]).toEqual([0, true]);
    expect(taken).toMatchObject([{ command: 'approve', refused: expect.any(String) }]);
  });
});

describe.each([
  ['of a later format', { version: '2', commands: '[]', pause: '{"isOn":false}' }],
  ['that is not JSON', { version: '1', commands: '[', pause: '{' }],
  ['with a wrong field', { version: '1', commands: '[{"action":"erase"}]', pause: '{"isOn":"no"}' }],
])('a variable %s', (_, items) => {
  test("in the place of the node's commands pauses the node, until a resume", async () => {
    const { world, first, taken } = await reported();
    world.variables.put(COMMANDS, items);
    expect([await changesSoon(world), world.stateOf(first)]).toEqual([0, 'Held Forgotten Paused']);
    expect(taken[0].reason).toContain(`${COMMANDS} cannot be read`);
    await send(world, 'resume');
    await timeUntilGone(world, first);
  });

  test("in the place of the fleet's control pauses the fleet", async () => {
    const { world, first } = await reported();
    world.variables.put(PATHS.control, items);
    expect([await changesSoon(world), world.stateOf(first)]).toEqual([0, 'Held Forgotten FleetPaused']);
  });
});
