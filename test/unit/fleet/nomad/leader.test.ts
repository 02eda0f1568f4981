import { randomBytes } from 'node:crypto';
import { describe, expect, test } from '@jest/globals';
import { sizeOf } from '../../../../pkg/fleet/nomad/formats.ts';
import { ledgerIn, packed } from '../../../../pkg/fleet/nomad/stored-ledger.ts';
import { MAX_BYTES } from '../../../../pkg/fleet/nomad/variables.ts';
import { EMPTY_LEDGER, type Entry } from '../../../../pkg/model/ledger.ts';
import { decodeLedger, encodeLedger } from '../../../../pkg/reconcile/ledger-format.ts';
import type { Cluster } from '../../../sim/cluster/cluster.ts';
import { LEADER } from '../../../sim/cluster/replica.ts';
import { ledOn } from '../../cluster/given.ts';
import { MINUTE } from '../../given.ts';

const led = ledOn('nomad');

/** Stops both controllers, changes their variable once its lock has ended, and starts them again. */
async function replaceVariable(cluster: Cluster, items: Record<string, string>): Promise<void> {
  for (const replica of cluster.replicas) replica.crash();
  await cluster.time.run(MINUTE);
  cluster.variables.put(LEADER, items);
  for (const slot of [0, 1]) cluster.start(slot);
}

describe("the controller's variable", () => {
  test('is not written while a leak is Held, and the standby writes nothing but a rare try of the lock', async () => {
    const { cluster, first, end, deleted } = await led();
    cluster.agentOn('a').show(first.id, 'Brake');
    end(first);
    await deleted(5 * MINUTE);
    const [{ index }, writes] = [cluster.variables.get(LEADER)!, cluster.variables.writes];
    await deleted(30 * MINUTE);
    expect([cluster.stateOf(first.id), cluster.variables.get(LEADER)!.index]).toEqual([
      'Held Terminated AgentHold',
      index,
    ]);
    // Every 5 min there are two heartbeats and one try.
    expect(cluster.variables.writes - writes).toBeLessThanOrEqual(3 * 6);
  });

  test('passes to the standby at once when the leader is stopped', async () => {
    const { cluster, deleted } = await led();
    const old = cluster.leader!;
    old.terminate();
    await deleted(6000);
    expect(cluster.replicas.map((one) => one.role.leads)).toEqual(cluster.replicas.map((one) => one !== old));
  });

  test.each([
    ['another controller has the lock', 0],
    ['nobody has the lock', 1],
  ])('refuses a write of the ledger that arrives after its term, when %s', async (_, cutOff) => {
    const { cluster, first, end, deleted } = await led();
    const old = cluster.leader!;
    const standby = cluster.replicas.find((one) => one !== old)!;
    standby.cutOff.api = cutOff;
    old.lateWrite = { delayMs: MINUTE, sent: () => old.crash() };
    end(first);
    await deleted(2 * MINUTE);
    standby.cutOff.api = 0;
    expect([await deleted(3 * MINUTE), cluster.leader]).toEqual([['registration 0'], standby]);
  });

  test('is written again after a reply was lost', async () => {
    const { cluster, first, end, deleted } = await led();
    end(first);
    cluster.variables.repliesToLose = 1;
    expect([await deleted(3 * MINUTE), cluster.variables.repliesToLose]).toEqual([['registration 0'], 0]);
  });

  test('holds every leak when it is damaged, until an operator resumes the controller', async () => {
    const { cluster, first, end, deleted } = await led();
    const resume = async () => cluster.store.send((await cluster.store.readNodes())[0], [{ action: 'resume' }], {});
    await replaceVariable(cluster, { version: '1', ledger: 'not gzip' });
    await deleted(MINUTE);
    await resume();
    await deleted(MINUTE);
    // That resume is still in the list, and must not answer for new damage.
    await replaceVariable(cluster, { version: '1', ledger: 'not gzip' });
    end(first);
    expect([await deleted(5 * MINUTE), cluster.stateOf(first.id)]).toEqual([[], 'Held Terminated LedgerDamaged']);
    await resume();
    expect(await deleted(MINUTE)).toEqual(['registration 0']);
  });

  test('of a later format is kept, and nothing is deleted', async () => {
    const { cluster, first, end, deleted } = await led();
    await replaceVariable(cluster, { version: '2', shape: 'new' });
    end(first);
    expect(await deleted(5 * MINUTE)).toEqual([]);
    expect(cluster.variables.get(LEADER)!.items).toMatchObject({ version: '2', shape: 'new' });
  });
});

describe('a ledger that is too large for its variable', () => {
  const wait = { seenMs: 0, sighted: true, basis: '', running: false, braked: false };
  function stored(count: number, holds: number) {
    const entries = Array.from({ length: count }, (_, n): [string, Entry] => {
      const owner = { source: 'nomad', id: randomBytes(64).toString('hex') };
      return [`nomad/${owner.id}`, { owner, wait, statuses: [], hold: n >= count - holds || undefined }];
    });
    const items = packed(encodeLedger({ ...EMPTY_LEDGER, owners: Object.fromEntries(entries) }));
    expect(sizeOf(items)).toBeLessThan(MAX_BYTES);
    const { owners, damaged } = decodeLedger(ledgerIn(items, LEADER))!;
    return {
      kept: Object.keys(owners).length,
      holds: Object.values(owners).filter(({ hold }) => hold).length,
      damaged,
    };
  }

  test('keeps its holds, and loses only waits', () => {
    const { kept, ...rest } = stored(2000, 50);
    expect([kept < 2000, rest]).toEqual([true, { holds: 50, damaged: undefined }]);
  });

  test('counts as damaged when a hold does not fit', () => {
    expect(stored(2000, 2000).damaged).toEqual(expect.any(String));
  });
});
