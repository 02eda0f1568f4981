import { readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { ledgerOf } from '../../../pkg/fleet/kubernetes/stored-ledger.ts';
import { PATHS } from '../../../pkg/fleet/nomad/paths.ts';
import { led, ledOn } from '../cluster/given.ts';
import { MINUTE, STORES } from '../given.ts';

describe.each(STORES)('a change of leader in the %s store', (store) => {
  const led = ledOn(store);

  test('halfway through a grace neither shortens the wait nor starts it again', async () => {
    const { cluster, first, end, deleted } = await led([{}], { graceMs: 10 * MINUTE });
    end(first);
    const endedAt = cluster.time.now;
    await deleted(5 * MINUTE);
    cluster.leader!.crash();
    expect(await deleted()).toEqual(['registration 0']);
    expect(Math.floor((cluster.deletions[0].at - endedAt) / MINUTE)).toBeLessThan(12);
  });

  test('finds the old leader doing nothing on waking, even in the middle of a step', async () => {
    const { cluster, first, end, deleted } = await led();
    const old = cluster.leader!;
    old.trap = {
      at: 'audit',
      strike: () => (old.freeze(MINUTE), (cluster.replicas.find((one) => one !== old)!.cutOff.nomad = 1)),
    };
    end(first);
    expect([await deleted(), old.trap, old.role.leads]).toEqual([[], undefined, false]);
  });

  test('finds the old leader deleting no more of a batch that it had begun', async () => {
    const { cluster, all, end, deleted } = await led(Array(20).fill({}));
    const old = cluster.leader!;
    old.trap = {
      at: 'deletion',
      strike: () => (old.freeze(45_000), (cluster.replicas.find((one) => one !== old)!.cutOff.nomad = 1)),
    };
    all.forEach(end);
    expect(await deleted()).toHaveLength(8);
  });

  test('comes only after a leader that cannot renew has stopped', async () => {
    const { cluster } = await led();
    const old = cluster.leader!;
    old.cutOff.api++;
    await cluster.time.run(MINUTE, () => !old.role.leads);
    expect(cluster.leader).toBe(old);
    await cluster.time.run(MINUTE);
    expect(cluster.replicas.map((one) => one.role.leads)).toEqual(cluster.replicas.map((one) => one !== old));
  });

  test("keeps an operator's hold and the fleet's pause, also when the store has lost the pause", async () => {
    const { cluster, all, end, deleted, replaceLeader } = await led([{}, {}]);
    all.forEach(end);
    await deleted(35_000);
    await cluster.fleet.send('hold', (leaks) => leaks.find(({ spec }) => spec.owner.id === all[0].id));
    await cluster.fleet.pause();
    await deleted(5000);
    cluster.variables.purge(PATHS.control);
    for (const object of cluster.api.all('fleetcontrols')) cluster.api.delete('fleetcontrols', object);
    await replaceLeader();
    expect([await deleted(), cluster.stateOf(all[1].id)]).toEqual([[], 'Held Terminated FleetPaused']);
    await cluster.fleet.resume();
    expect([await deleted(), cluster.stateOf(all[0].id)]).toEqual([['registration 1'], 'Held Terminated OperatorHold']);
  });
});

describe('a change of leader on Kubernetes objects', () => {
  test('keeps the brake on every leak when the leader dies after it has written only some of them', async () => {
    const { cluster, all, purge, deleted } = await led([{}, {}, {}, {}]);
    const leader = cluster.leader!;
    cluster.api.onWrite = () => cluster.leaks.filter(({ status }) => status).length === 2 && leader.crash();
    purge(...all);
    expect([await deleted(), leader.isAwake]).toEqual([[], false]);
    expect(all.map(({ id }) => cluster.stateOf(id))).toEqual(Array(4).fill('Held Forgotten Brake'));
  });

  test('holds every leak when a share of the ledger cannot be read', async () => {
    const { cluster, first, end, deleted, replaceLeader } = await led();
    end(first);
    await deleted(35_000);
    const [leak] = cluster.api.all('leaks');
    cluster.api.objects.set(`leaks/${leak.metadata.name}`, {
      ...leak,
      status: { ...leak.status, ledger: '{"version":1,"own' },
    });
    await replaceLeader();
    expect([await deleted(), cluster.stateOf(first.id)]).toEqual([[], 'Held Terminated LedgerDamaged']);
  });

  test('reads the objects of the first release', () => {
    const [report, leak] = JSON.parse(readFileSync('test/fixtures/objects-v1alpha1.json', 'utf8')).items;
    const ledger = ledgerOf(report.status.ledger, [leak.status.ledger]);
    expect([ledger.damaged, ledger.clusters]).toEqual([undefined, { nomad: 'region global' }]);
    expect(ledger.owners[`nomad/${leak.spec.owner.id}`]).toMatchObject({ hold: true, wait: { seenMs: 60_000 } });
  });
});
