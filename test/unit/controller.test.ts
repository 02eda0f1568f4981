import { readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { ledgerOf } from '../../pkg/cluster/stored-ledger.ts';
import { DEFAULT_KINDS } from '../../pkg/model/resource.ts';
import { Reporter } from '../../pkg/report/kubernetes/reporter.ts';
import { Alarm } from '../../pkg/reconcile/alarm.ts';
import { Cluster } from '../sim/cluster/cluster.ts';
import type { Allocation } from '../sim/cluster/servers.ts';
import { EPOCH } from '../sim/servers.ts';
import { QUIET, REPORTING, type Settings } from '../sim/world.ts';
import { MINUTE } from './given.ts';

async function led(places: Partial<Allocation>[] = [{}], settings: Partial<Settings> = {}) {
  const cluster = new Cluster(1, settings);
  const all = places.map((place) => cluster.place(place));
  for (const slot of [0, 1]) cluster.start(slot);
  await cluster.time.run(5000);
  const { servers } = cluster;
  return {
    cluster,
    servers,
    all,
    first: all[0],
    end: (one: Allocation) => cluster.change(() => servers.update(one, { status: 'complete', exited: true })),
    purge: (...some: Allocation[]) => cluster.change(() => some.forEach((one) => servers.update(one, undefined))),
    /** Lets time go by, and returns what has been deleted so far. */
    async deleted(ms = 15 * MINUTE) {
      await cluster.time.run(ms);
      expect(cluster.violations).toEqual([]);
      return cluster.deletions.map(({ allocation, what }) => `${what} ${all.indexOf(allocation)}`);
    },
    async replaceLeader() {
      const slot = cluster.replicas.indexOf(cluster.leader!);
      cluster.leader!.crash();
      cluster.start(slot);
      await cluster.time.run(25_000);
    },
  };
}

describe('registrations', () => {
  test("those of ended and forgotten allocations go, and a live one's stays", async () => {
    const { all, end, purge, deleted } = await led([{}, {}, {}]);
    end(all[0]);
    purge(all[1]);
    expect(await deleted()).toEqual(['registration 0', 'registration 1']);
  });

  test.each(['down', 'disconnected'] as const)(
    'a node that is only %s keeps its own, until it is deleted',
    async (status) => {
      const { cluster, servers, first, deleted } = await led();
      servers.state.nodes.set('a', status);
      cluster.change(() => servers.update(first, { desired: 'stop', status: 'lost' }));
      expect([await deleted(), cluster.stateOf(first.id)]).toEqual([[], 'Reported NodeNotReady Finding']);
      servers.state.nodes.delete('a');
      expect(await deleted()).toEqual(['registration 0']);
    },
  );

  test('the only copy after a failed restore keeps its own, past its record and its leader', async () => {
    const { cluster, servers, first, purge, deleted, replaceLeader } = await led();
    cluster.change(() => servers.update(first, { status: 'failed' }));
    await deleted();
    purge(first);
    await replaceLeader();
    expect([await deleted(), cluster.stateOf(first.id)]).toEqual([[], 'Held Forgotten OnlyCopy']);
  });

  test.each([
    ['most of one node', [...'aaaabbbbbb']],
    ['most of the cluster', [...'abcabc']],
  ])('the brake holds when %s is forgotten, also under a new leader', async (_, nodes) => {
    const { cluster, all, purge, deleted, replaceLeader } = await led(nodes.map((node) => ({ node })));
    purge(...all.slice(0, 4));
    expect(await deleted()).toEqual([]);
    await replaceLeader();
    expect([await deleted(), cluster.stateOf(all[0].id)]).toEqual([[], 'Held Forgotten Brake']);
  });

  test('the brake also counts what is forgotten on a node that is down', async () => {
    const { cluster, servers, all, purge, deleted } = await led(['a', 'a', 'b', 'b'].map((node) => ({ node })));
    servers.state.nodes.set('b', 'down');
    purge(...all);
    expect([await deleted(), cluster.stateOf(all[0].id)]).toEqual([[], 'Held Forgotten Brake']);
  });

  test('one that a client renews after a restore is held, although the index has caught up', async () => {
    const { cluster, servers, first, deleted, replaceLeader } = await led();
    const backup = servers.snapshot();
    const lost = cluster.place();
    await deleted();
    servers.state = backup;
    await deleted();
    await replaceLeader();
    servers.register(lost);
    for (let i = 0; i < 5; i++) servers.update(first, {});
    expect([await deleted(), cluster.stateOf(lost.id)]).toEqual([[], 'Held Forgotten IndexRewound']);
  });

  test("a namespace that the token cannot read loses nothing, not even an operator's hold", async () => {
    const { cluster, servers, first, end, deleted } = await led([{ namespace: 'billing' }]);
    end(first);
    await deleted(35_000);
    cluster.api.say('leaks', cluster.api.all('leaks')[0], { hold: true });
    await deleted(5000);
    servers.distortions.filtered++;
    expect([await deleted(), cluster.lastLook!.surveys[0].judged[0].verdict.reason]).toEqual([[], 'Forbidden']);
    servers.distortions.filtered--;
    expect([await deleted(), cluster.stateOf(first.id)]).toEqual([[], 'Held Terminated OperatorHold']);
  });
});

describe('CSI claims of a deleted node', () => {
  async function stranded(settings: Partial<Settings>, count = 1) {
    const given = await led(Array(count).fill({ claims: true }), settings);
    const { cluster, servers, first } = given;
    servers.state.registered.clear();
    servers.state.nodes.delete('a');
    cluster.change(() => servers.update(first, { desired: 'stop', status: 'lost' }));
    return given;
  }
  const collect = new Set([...DEFAULT_KINDS, 'csi-claim']);

  test('are reported in enforce mode, and detached once approved', async () => {
    const { cluster, first, deleted } = await stranded({});
    expect([await deleted(), cluster.stateOf(`${first.id}/data`)]).toEqual([[], 'Reported NodeDeleted Finding']);
    const [leak] = cluster.api.all('leaks');
    cluster.approved.add(leak.spec.owner.id);
    cluster.api.say('leaks', leak, { approved: true });
    expect(await deleted(5000)).toEqual(['claim 0']);
    expect(cluster.api.all('leaks')).toMatchObject([
      { metadata: { uid: leak.metadata.uid }, status: { phase: 'Collected' } },
    ]);
  });

  test('are detached when their kind is named', async () => {
    expect(await (await stranded({ collect })).deleted()).toEqual(['claim 0']);
  });

  test('that one detach would release together wait until each is approved', async () => {
    const { cluster, servers, all, deleted } = await stranded({}, 2);
    cluster.change(() => servers.update(all[1], { desired: 'stop', status: 'lost' }));
    await deleted();
    const approve = ({ id }) => {
      const leak = cluster.api.all('leaks').find(({ spec }) => spec.owner.id === `${id}/data`)!;
      cluster.approved.add(leak.spec.owner.id);
      cluster.api.say('leaks', leak, { approved: true });
    };
    approve(all[0]);
    expect([await deleted(), cluster.stateOf(`${all[0].id}/data`)]).toEqual([[], 'Held NodeDeleted InUse']);
    approve(all[1]);
    expect(await deleted()).toEqual(['claim 0', 'claim 1']);
  });

  test('stay while a wanted allocation claims the volume from the same node', async () => {
    const { cluster, first, deleted } = await stranded({ collect }, 2);
    expect([await deleted(), cluster.stateOf(`${first.id}/data`)]).toEqual([[], 'Held NodeDeleted InUse']);
  });
});

describe('a change of leader', () => {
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
      strike: () => (old.freeze(30_000), (cluster.replicas.find((one) => one !== old)!.cutOff.nomad = 1)),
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

  test('holds every leak when a share of the ledger cannot be read', async () => {
    const { cluster, first, end, deleted, replaceLeader } = await led();
    end(first);
    await deleted(35_000);
    cluster.api.all('leaks')[0].status.ledger = '{"version":1,"own';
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

describe('a silent agent', () => {
  async function reporting() {
    const { cluster, deleted } = await led();
    const { time, api } = cluster;
    const clock = {
      wall: () => EPOCH - 86_400_000 + time.now,
      monotonic: () => time.now,
      after: time.after.bind(time),
      random: cluster.random,
    };
    const agent = new Reporter(
      api.client(async () => undefined),
      { ...REPORTING, sources: ['nomad'] },
      clock,
      QUIET,
    );
    void agent.start(new Alarm(clock), new AbortController().signal);
    const pass = (ms: number) => (agent.listener.passed!(new Error('blind'), 0), deleted(ms));
    const conditions = () =>
      api.objects.get('nodereports/node')?.status.conditions.map(({ type, reason }) => `${type} ${reason}`);
    return { cluster, pass, deleted, conditions };
  }

  test('is marked after three heartbeats, whatever its clock says, and only its next pass undoes that', async () => {
    const { cluster, pass, deleted, conditions } = await reporting();
    cluster.api.objects.set('nodes/node', {});
    for (let i = 0; i < 10; i++) await pass(5 * MINUTE);
    await deleted(9 * MINUTE);
    expect(conditions()).toEqual(['Ready Error']);
    await deleted(3 * 60 * MINUTE);
    expect(conditions()).toEqual(['Ready AgentSilent', 'Stale AgentSilent']);
    await pass(MINUTE);
    expect(conditions()).toEqual(['Ready Error']);
  });

  test('loses its objects once its node has long been gone', async () => {
    const { pass, deleted, conditions } = await reporting();
    await pass(70 * MINUTE);
    expect(conditions()).toEqual(['Ready NodeGone', 'Stale NodeGone']);
    await deleted(10 * MINUTE);
    expect(conditions()).toBeUndefined();
  });
});
