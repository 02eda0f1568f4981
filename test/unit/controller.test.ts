import { readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { runningAllocations } from '../../pkg/cluster/nomad/allocations.ts';
import { ledgerOf } from '../../pkg/cluster/stored-ledger.ts';
import type { Reply } from '../../pkg/source/http.ts';
import type { Status } from '../../pkg/model/ledger.ts';
import { DEFAULT_KINDS } from '../../pkg/model/resource.ts';
import { exemptionOf } from '../../pkg/plan/exemptions.ts';
import { Reporter } from '../../pkg/fleet/reporter.ts';
import { WakeTimer } from '../../pkg/reconcile/wake-timer.ts';
import { NomadApi } from '../../pkg/source/nomad/api.ts';
import { MAX_OBJECTS, type ReportingAgent } from '../sim/cluster/agent.ts';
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
      const deeds = cluster.deletions.map(({ allocation, what }) => `${what} ${all.indexOf(allocation)}`);
      // A detach always fails, and is tried again.
      return deeds.filter((deed, i) => !deed.startsWith('claim') || deeds.indexOf(deed) === i);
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
    expect([await deleted(), cluster.lastLook!.answers[0].judged[0].verdict.reason]).toEqual([[], 'Forbidden']);
    servers.distortions.filtered--;
    expect([await deleted(), cluster.stateOf(first.id)]).toEqual([[], 'Held Terminated OperatorHold']);
  });
});

describe("the agents' reports", () => {
  const AGENT_HOLD = 'Held Terminated AgentHold';
  const crowd = (agent: ReportingAgent, shown?: Partial<Status>) => {
    for (let i = 0; i < MAX_OBJECTS; i++) agent.show(`0-${i}`, 'Brake', shown);
  };
  const exempt = {
    phase: 'Reported',
    message: exemptionOf(
      { source: 'nomad', id: '', namespace: 'db' },
      {},
      { namespaces: ['db'], jobs: [], labels: [] },
    )!.message,
  } as const;

  test.each([
    ['the brake', 'Brake', {}],
    ['another hold', 'NodeNotReady', {}],
    ["an operator's hold", 'OperatorHold', {}],
    ["an operator's hold on a finding", 'OperatorHold', { phase: 'Reported' }],
    ['an exemption', 'Finding', exempt],
  ] as const)('%s keeps a registration against an approval, and keeps no other', async (_, because, shown) => {
    const { cluster, all, first, end, deleted } = await led([{}, {}]);
    cluster.agentOn('a').show(first.id, because, shown);
    all.forEach(end);
    expect([await deleted(), cluster.stateOf(first.id)]).toEqual([['registration 1'], AGENT_HOLD]);
    cluster.api.say(
      'leaks',
      cluster.leaks.find(({ spec }) => spec.owner.id === first.id)!,
      { approved: true },
    );
    cluster.approved.add(first.id);
    expect(await deleted()).toEqual(['registration 1']);
    cluster.agentOn('a').release(first.id);
    expect(await deleted(MINUTE)).toEqual(['registration 1', 'registration 0']);
  });

  test('a leak that its agent does not hold loses its registration', async () => {
    const { cluster, first, end, deleted } = await led();
    cluster.agentOn('a').show(first.id, 'NotEnforced', { phase: 'Confirmed' });
    end(first);
    expect(await deleted(2 * MINUTE)).toEqual(['registration 0']);
  });

  test('a hold keeps a claim from the detach call', async () => {
    const { cluster, servers, first, deleted } = await led([{ claims: true }], { collect: new Set(['csi-claim']) });
    cluster.agentOn('a').show(first.id, 'Brake');
    servers.state.nodes.delete('a');
    cluster.change(() => servers.update(first, { desired: 'stop', status: 'lost' }));
    expect([await deleted(), cluster.stateOf(`${first.id}/data`)]).toEqual([[], 'Held NodeDeleted AgentHold']);
  });

  test.each<[string, (agent: ReportingAgent, id: string) => unknown]>([
    ['is paused', (agent) => agent.pause(true)],
    ['is blind', (agent) => (agent.isBlind = true)],
    ['is silent', (agent) => agent.crash()],
    ['has holds past --max-objects', (agent, id) => (crowd(agent), agent.show(id, 'Brake'))],
    ['has findings past --max-objects', (agent, id) => (crowd(agent), agent.show(id, 'Finding', exempt))],
  ])("an agent that %s keeps its own node's registrations, and no other's", async (_, make) => {
    const { cluster, all, first, end, deleted } = await led([{}, { node: 'b' }]);
    for (const node of 'ab') cluster.agentOn(node);
    await deleted(5000);
    make(cluster.agentOn('a'), first.id);
    await deleted(20 * MINUTE);
    all.forEach(end);
    expect([await deleted(), cluster.stateOf(first.id)]).toEqual([['registration 1'], AGENT_HOLD]);
  });

  test('holds past --max-objects count for a node whose name no agent has', async () => {
    const { cluster, first, end, deleted } = await led();
    const agent = cluster.agentOn('a.example.com');
    crowd(agent);
    agent.show(first.id, 'Brake');
    end(first);
    expect([await deleted(), cluster.stateOf(first.id)]).toEqual([[], AGENT_HOLD]);
  });

  test("a deleted node's silent agent keeps only what it held, or what an operator holds on its object", async () => {
    const { cluster, servers, all, deleted } = await led([{}, {}, {}]);
    const agent = cluster.agentOn('a');
    agent.show(all[0].id, 'Brake');
    agent.show(all[1].id, 'Grace', { phase: 'Suspected' });
    await deleted(5000);
    agent.crash();
    cluster.api.say(
      'leaks',
      cluster.api.all('leaks').find(({ spec }) => spec.owner.id === all[1].id)!,
      { hold: true },
    );
    await deleted(20 * MINUTE);
    servers.state.nodes.delete('a');
    cluster.change(() => all.forEach((one) => servers.update(one, { desired: 'stop', status: 'lost' })));
    expect(await deleted()).toEqual(['registration 2']);
  });

  test('any pause counts for a deleted node whose name is not known', async () => {
    const { cluster, servers, deleted } = await led([]);
    cluster.agentOn('a').pause(true);
    const one = cluster.place();
    servers.state.nodes.delete('a');
    cluster.change(() => servers.update(one, undefined));
    expect([await deleted(), cluster.stateOf(one.id)]).toEqual([[], 'Held Forgotten AgentHold']);
  });

  test('while they cannot be read, the pass is blind and nothing is deleted', async () => {
    const { cluster, first, end, deleted } = await led();
    cluster.unlistable++;
    end(first);
    expect([await deleted(), cluster.lastLook!.answers[0].judged[0].verdict.reason]).toEqual([[], 'ReportsUnreadable']);
    cluster.unlistable--;
    expect(await deleted()).toEqual(['registration 0']);
  });
});

describe("the cluster's identity", () => {
  test.each([
    ['other signing keys', ['other']],
    ['no signing keys', []],
  ])('servers of the same region with %s are not believed, also by a new leader', async (_, keys) => {
    const { cluster, servers, first, end, deleted, replaceLeader } = await led();
    servers.keys = keys;
    end(first);
    await replaceLeader();
    expect([await deleted(), cluster.lastLook!.answers[0].blind?.reason]).toEqual([[], 'OtherCluster']);
  });

  test('lasts while the keys rotate', async () => {
    const { servers, first, end, deleted } = await led();
    servers.keys = ['first', 'second'];
    await deleted(MINUTE);
    servers.keys = ['second'];
    end(first);
    expect(await deleted()).toEqual(['registration 0']);
  });
});

describe('the list of allocations', () => {
  const read = (get: (path: string) => Reply) =>
    runningAllocations(new NomadApi({ get: async (path) => get(path) }, new AbortController().signal));

  test.each([
    ['in order', 100_000, 3],
    ['that go back, because their tokens are compared as text', 9000, 3],
  ])('is read whole from pages %s', async (_, index, requests) => {
    const cluster = new Cluster();
    cluster.servers.state.index = index;
    for (let i = 0; i < 10_001; i++) cluster.place();
    let asked = 0;
    const { running } = await read((path) => {
      if (++asked > 20) throw new Error('the paging does not end');
      return cluster.servers.reply(path);
    });
    expect([running.size, asked]).toEqual([10_001, requests]);
  });

  test('makes the pass blind when a server always has another page', async () => {
    const reply = new Cluster().servers.reply('/v1/allocations');
    let page = 0;
    const endless = () => ({ ...reply, headers: { ...reply.headers, 'x-nomad-nexttoken': String(page++) } });
    await expect(read(endless)).rejects.toThrow('the pages of the list never end');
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

  test('are reported with the commands that release them, and an approved detach fails without blaming the token', async () => {
    const { cluster, first, deleted } = await stranded({});
    expect([await deleted(), cluster.stateOf(`${first.id}/data`)]).toEqual([[], 'Reported NodeDeleted Finding']);
    const [leak] = cluster.api.all('leaks');
    expect(leak.status.message).toMatch(/`nomad system gc`.*`nomad volume deregister -force -namespace default data`/);
    cluster.approved.add(leak.spec.owner.id);
    cluster.api.say('leaks', leak, { approved: true });
    expect(await deleted(5000)).toEqual(['claim 0']);
    expect(cluster.leaks[0].status).toMatchObject({
      phase: 'Failed',
      message: expect.stringMatching(/`nomad system gc`.*The token is not the cause/),
    });
    cluster.servers.state.claimed.clear();
    await deleted(MINUTE);
    expect(cluster.api.all('leaks')).toMatchObject([
      { metadata: { uid: leak.metadata.uid }, status: { phase: 'Collected' } },
    ]);
  });

  test('get a detach call when their kind is named', async () => {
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
    void agent.start(new WakeTimer(clock), new AbortController().signal);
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
