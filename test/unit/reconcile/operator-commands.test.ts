import { describe, expect, test } from '@jest/globals';
import { LedgerStore } from '../../../pkg/reconcile/ledger-store.ts';
import { pauseNode } from '../../sim/operator-events.ts';
import { Program } from '../../sim/program.ts';
import type { World } from '../../sim/world.ts';
import { changesDuring, MINUTE, orphan, running } from '../given.ts';
import { during, resume } from './given.ts';

const stored = (world: World) => new LedgerStore(new Program(world).machine.ledger).loadNow();

describe('a pause and approvals', () => {
  test('an approval that waits out a shutdown delay is cancelled', async () => {
    const { world, first } = await running([{ delayMs: MINUTE }], { mode: 'report' });
    orphan(world, first);
    void world.sweep(first);
    await world.time.run(1000);
    expect(world.stateOf(first)).toBe('Collecting Forgotten Teardown');
    await world.finish(pauseNode(world));
    await resume(world);
    await world.time.run(30_000);
    expect([stored(world).owners[`nomad/${first.id}`].wait?.approval, first.running]).toEqual([undefined, true]);
  });

  test('a signal that an approval has queued is not sent after a short pause', async () => {
    const { world, workloads, first } = await running([{}, {}, {}, {}]);
    orphan(world, ...workloads);
    void world.sweep(first);
    await during(world, 'before effect', 'stall');
    await world.finish(pauseNode(world));
    await resume(world);
    expect([await changesDuring(world), world.stateOf(first)]).toEqual([0, 'Held Forgotten Brake']);
  });

  test.each(['before it', 'while it asks'])('a sweep that names an owner stores nothing if paused %s', async (when) => {
    const { world, first } = await running([{}], { mode: 'report' });
    // Only the sweep could then write the ledger.
    world.stopAgent();
    orphan(world, first);
    if (when === 'before it') await world.finish(pauseNode(world));
    world.traps.push({ point: 'ask', skip: 0, does: 'stall' });
    const error = world.sweep(first).catch(String);
    await world.time.run(100);
    await world.finish(pauseNode(world));
    const before = world.disk.ledger;
    expect([await world.finish(error), world.disk.ledger]).toEqual([expect.stringContaining('is paused'), before]);
    world.startAgent();
    await resume(world);
    expect(await changesDuring(world)).toBe(0);
  });
});
