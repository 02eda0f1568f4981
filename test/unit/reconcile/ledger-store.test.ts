import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { ledgerFile } from '../../../pkg/reconcile/ledger-file.ts';
import { LedgerStore } from '../../../pkg/reconcile/ledger-store.ts';
import { amendLedger, paused, resumed, withOwners } from '../../../pkg/reconcile/operator-commands.ts';
import { sweep } from '../../../pkg/reconcile/sweep.ts';
import { DAMAGED } from '../../sim/oracle.ts';
import { Program } from '../../sim/program.ts';
import { World } from '../../sim/world.ts';
import { changesDuring, leaveRemains, running, say, timeUntilGone } from '../given.ts';
import { scratch } from '../scratch.ts';

describe('the ledger and the audit log', () => {
  test('a damaged ledger is set aside, and holds every leak until an operator answers', async () => {
    const { world, first } = await running();
    leaveRemains(world, first);
    world.disk.ledger = DAMAGED;
    expect(await changesDuring(world)).toBe(0);
    expect(world.disk.setAside).toEqual(new Set([DAMAGED]));
    expect(world.stateOf(first)).toBe('Held Forgotten LedgerDamaged');
    await say(world, resumed);
    await timeUntilGone(world, first);
  });

  test("a later release's ledger is neither used nor replaced", async () => {
    const { world, first } = await running();
    leaveRemains(world, first);
    world.disk.ledger = '{"version":2}';
    expect(await changesDuring(world)).toBe(0);
    expect(world.disk.ledger).toBe('{"version":2}');
    await expect(world.finish(world.sweep())).rejects.toThrow('format 2, which needs a later release');
  });

  test('nothing is removed that could not be written to the audit log first', async () => {
    const world = new World();
    const workload = await world.run();
    leaveRemains(world, workload);
    const { machine } = new Program(world);
    const audit = () => Promise.reject(new Error('disk full'));
    const { passResult: last } = await world.finish(
      sweep({ ...machine, audit }, { ...world.settings, named: new Set() }),
    );
    expect(last.ledger.owners[`nomad/${workload.id}`].statuses[0].message).toContain('disk full');
    expect(world.oracle.changes).toBe(0);
  });
});

test("writers with files of their own lose none of each other's changes", async () => {
  const directory = join(scratch, 'writers');
  const ids = ['a', 'b', 'c', 'd', 'e'];
  await Promise.all(
    ids.map((id) =>
      amendLedger({ ledger: ledgerFile(directory) }, (all) => withOwners(all, [{ source: 'nomad', id }])),
    ),
  );
  const { owners } = await new LedgerStore(ledgerFile(directory)).load();
  expect(Object.keys(owners).sort()).toEqual(ids.map((id) => `nomad/${id}`));
}, 30_000);

test('a reader that does not wait sees each command as soon as it has returned', async () => {
  const directory = join(scratch, 'reader');
  const store = new LedgerStore(ledgerFile(directory));
  const seen = [store.loadNow().paused];
  for (const command of [paused, resumed, paused]) {
    await amendLedger({ ledger: ledgerFile(directory) }, command);
    seen.push(store.loadNow().paused);
  }
  expect(seen).toEqual([false, true, false, true]);
}, 30_000);

test('an update that changes nothing takes no lock, and one that loses the race keeps the other change', async () => {
  const directory = join(scratch, 'quiet');
  const file = ledgerFile(directory);
  let locks = 0;
  let meanwhile = () => Promise.resolve();
  const lock = async () => (locks++, await meanwhile(), file.shared!.lock());
  const store = new LedgerStore({ ...file, shared: { ...file.shared!, lock } });
  for (let i = 0; i < 5; i++) await store.update((ledger) => ({ ledger }));
  expect(locks).toBe(1);

  meanwhile = () => amendLedger({ ledger: ledgerFile(directory) }, paused);
  await store.update((ledger) => ({ ledger: withOwners(ledger, [{ source: 'nomad', id: 'a' }]) }));
  expect(await store.load()).toMatchObject({ paused: true, owners: { 'nomad/a': {} } });
}, 30_000);
