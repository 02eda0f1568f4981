import { describe, expect, test } from '@jest/globals';
import { PATHS } from '../../../pkg/fleet/nomad/paths.ts';
import { sizeOf } from '../../../pkg/fleet/nomad/formats.ts';
import { MAX_BYTES } from '../../../pkg/fleet/nomad/variables.ts';
import { Reporter } from '../../../pkg/fleet/reporter.ts';
import { EMPTY_LEDGER } from '../../../pkg/model/ledger.ts';
import { WakeTimer } from '../../../pkg/reconcile/wake-timer.ts';
import { EPOCH, NODE_ID } from '../../sim/servers.ts';
import { QUIET, REPORTING } from '../../sim/world.ts';
import { led, ledOn } from '../cluster/given.ts';
import { MINUTE, STORES } from '../given.ts';

describe.each(STORES)('a silent agent in the %s store', (store) => {
  async function reporting(hasNode: boolean) {
    const { cluster, deleted } = await ledOn(store)([], { intervalMs: MINUTE });
    const { time, api, variables } = cluster;
    api.hasNode = variables.hasNode = () => hasNode;
    const clock = {
      wall: () => EPOCH - 86_400_000 + time.now,
      monotonic: () => time.now,
      after: time.after.bind(time),
      random: cluster.random,
    };
    const agent = new Reporter(cluster.store, { ...REPORTING, nodeId: NODE_ID, sources: ['nomad'] }, clock, QUIET);
    void agent.start(new WakeTimer(clock), new AbortController().signal);
    agent.listener.commanded!([], EMPTY_LEDGER);
    const pass = (ms: number) => (agent.listener.passed!(new Error('blind'), 0), deleted(ms));
    const conditions = async () => {
      const node = (await cluster.store.readNodes()).find(({ name }) => name === 'node');
      return node?.report?.status.conditions.map(({ type, reason }) => `${type} ${reason}`);
    };
    return { cluster, pass, deleted, conditions };
  }

  test('is marked after three heartbeats, whatever its clock says, and only its next pass undoes that', async () => {
    const { pass, deleted, conditions } = await reporting(true);
    for (let i = 0; i < 10; i++) await pass(5 * MINUTE);
    await deleted(9 * MINUTE);
    expect(await conditions()).toEqual(['Ready Error']);
    await deleted(75 * MINUTE);
    expect(await conditions()).toEqual(['Ready AgentSilent', 'Stale AgentSilent']);
    await pass(MINUTE);
    expect(await conditions()).toEqual(['Ready Error']);
  });

  test('loses its report once its node has long been gone', async () => {
    const { pass, deleted, conditions } = await reporting(false);
    await pass(70 * MINUTE);
    expect(await conditions()).toEqual(['Ready NodeGone', 'Stale NodeGone']);
    await deleted(10 * MINUTE);
    expect(await conditions()).toBeUndefined();
  });
});

describe('the Leak objects of a deleted NodeReport', () => {
  async function withoutReport() {
    const { cluster, deleted } = await led([]);
    const agent = cluster.agentOn('a');
    for (const id of ['first', 'second']) agent.show(id, 'Grace', { phase: 'Suspected' });
    await deleted(5000);
    const owners = () => cluster.api.all('leaks').map(({ spec }) => spec.owner.id);
    const deleteReport = () => cluster.api.delete('nodereports', cluster.api.objects.get('nodereports/a')!);
    return { cluster, agent, deleted, owners, deleteReport };
  }

  test('are deleted too, but for one with a hold that the agent has not applied', async () => {
    const { cluster, agent, deleted, owners, deleteReport } = await withoutReport();
    agent.crash();
    cluster.api.say(
      'leaks',
      cluster.api.all('leaks').find(({ spec }) => spec.owner.id === 'second')!,
      { hold: true },
    );
    deleteReport();
    await deleted(3 * MINUTE);
    expect(owners()).toEqual(['second']);
  });

  test('stay while their agent runs', async () => {
    const { cluster, deleted, deleteReport } = await withoutReport();
    const uids = () => cluster.api.all('leaks').map(({ metadata }) => metadata.uid);
    const before = uids();
    deleteReport();
    await deleted(3 * MINUTE);
    expect([uids(), before.length]).toEqual([before, 2]);
  });
});

describe('among Variables', () => {
  test('a report that leaves no room for the mark does not keep the others from being marked', async () => {
    const { cluster, deleted } = await ledOn('nomad')([]);
    const agents = ['a', 'b'].map((node) => cluster.agentOn(node));
    await deleted(5000);
    for (const agent of agents) agent.crash();
    const { path, items } = cluster.variables.get(PATHS.reports + agents[0].key)!;
    cluster.variables.put(path, { ...items, x: JSON.stringify('x'.repeat(MAX_BYTES - sizeOf(items) - 3)) });
    await deleted(17 * MINUTE);
    const nodes = await cluster.store.readNodes();
    expect(nodes.find(({ name }) => name === 'b')?.stale).toMatchObject({ reason: 'AgentSilent' });
  });

  test('the commands of a node that is gone stay when its report is deleted', async () => {
    const { cluster, deleted } = await ledOn('nomad')([], { heartbeatMs: MINUTE, forgetAfterMs: MINUTE });
    const agent = cluster.agentOn('a');
    await deleted(5000);
    agent.crash();
    cluster.servers.state.nodes.delete('a');
    await cluster.store.send((await cluster.store.readNodes())[0], [{ action: 'pause' }], {});
    await deleted(6 * MINUTE);
    const paths = cluster.variables.under('').map(({ path }) => path);
    expect(paths.filter((path) => path.endsWith(agent.key))).toEqual([PATHS.commands + agent.key]);
  });
});
