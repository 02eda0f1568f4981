import { expect } from '@jest/globals';
import { Agent } from '../../lab/allocgc.ts';
import { kubeconfigOf, outsideAgent, reportingCluster } from '../../lab/chart.ts';
import { attach } from '../../lab/cni.ts';
import {
  deletions,
  endUnheard,
  LEAKS_REGISTRATIONS,
  registered,
  serviceJob,
  startController,
} from '../../lab/controller.ts';
import type { Lab } from '../../lab/lab.ts';
import { Objects } from '../../lab/objects.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

async function setUp(lab: Lab, ...more: string[]) {
  const cluster = await reportingCluster(lab);
  const { host, nomad } = await lab.node({ version: LEAKS_REGISTRATIONS });
  const kubeconfig = await kubeconfigOf(cluster, 'allocgc-controller', 'allocgc');
  const flags = ['--kubeconfig', kubeconfig, '--mode', 'enforce', '--lease-duration', '6s', ...more];
  const startTwo = async () => {
    const leader = await startController(host, flags);
    await until('the first leads', () => leader.metric('controller_leader'));
    return [leader, await startController(host, flags, {}, 9754)];
  };
  return { cluster, objects: new Objects(cluster), host, nomad, startTwo };
}

/** How much of its wait a leader has stored in a leak's share of the ledger. */
const storedMs = (share = '') => Number(/"seenMs":(\d+)/.exec(share)?.[1]);

async function leak({ host, nomad }: Awaited<ReturnType<typeof setUp>>) {
  const id = await nomad.run(serviceJob(host, 'ended'));
  await until('it is registered', async () => (await registered(nomad)).length === 1);
  await endUnheard(nomad, 'ended');
  expect(await registered(nomad)).toEqual(['ended']);
  return id;
}

scenario(
  'a leader killed halfway through a grace: the next removes the registration once, and on time',
  async (lab) => {
    const given = await setUp(lab, '--grace', '60s');
    const id = await leak(given);
    const [leader, standby] = await given.startTwo();
    await until('the standby is ready', () => standby.get('/readyz'));
    expect([await standby.metric('controller_leader'), await standby.metric('leaks')]).toEqual([0, undefined]);
    const { status } = await given.objects.leak(id, 'Suspected Terminated');
    const stored = await given.objects.leak(id, 'Suspected Terminated', (one) => storedMs(one.status.ledger) >= 30_000);
    await leader.daemon.stop('KILL');

    const done = await given.objects.leak(id, 'Collected Terminated');
    expect([await registered(given.nomad), done.status.firstSeen]).toEqual([[], status.firstSeen]);
    expect([deletions(leader).length, deletions(standby).length]).toEqual([0, 1]);
    const tookOver = standby.logLines().find(({ msg }) => msg === 'this replica is the leader')!;
    const waitedMs = Date.parse(deletions(standby)[0].time) - Date.parse(tookOver.time);
    expect(storedMs(stored.status.ledger)).toBeLessThan(40_000);
    expect([waitedMs > 10_000, waitedMs < 60_000]).toEqual([true, true]);
    expect(Date.parse(deletions(standby)[0].time) - Date.parse(status.firstSeen)).toBeGreaterThan(60_000);
  },
);

scenario('a leader that was frozen past its lease does nothing on waking', async (lab) => {
  const given = await setUp(lab, '--grace', '20s', '--interval', '1s');
  const { objects, nomad } = given;
  const id = await leak(given);
  const [frozen, next] = await given.startTwo();
  const suspect = await objects.leak(id, 'Suspected Terminated');
  await frozen.daemon.signal('STOP');
  await objects.say(suspect, { hold: true });
  // The next leader writes the wait in each pass, until that has reached the grace period.
  await objects.leak(id, 'Held Terminated', ({ status }) => storedMs(status.ledger) === 20_000);
  const writes = await objects.writes();

  await frozen.daemon.signal('CONT');
  await until('it stands by', async () => (await frozen.metric('controller_leader')) === 0);
  await next.passes(5);
  expect([await registered(nomad), deletions(frozen, next), await objects.writes()]).toEqual([['ended'], [], writes]);

  expect(await next.daemon.stop('TERM')).toBe(0);
  await until('it leads again', () => frozen.metric('controller_leader'));
  await objects.say(suspect, { hold: false });
  await objects.leak(id, 'Collected Terminated');
  expect(await registered(nomad)).toEqual([]);
});

scenario("a silent agent's report is marked, counted, and removed once its node has long been gone", async (lab) => {
  const { cluster, objects, host, startTwo } = await setUp(lab, '--interval', '1s', '--forget-after', '5s');
  await cluster.apply({ apiVersion: 'v1', kind: 'Node', metadata: { name: host.name } });
  const { id } = await attach(host);
  const flags = ['--kubeconfig', await outsideAgent(cluster, host.name), '--interval', '1s', '--heartbeat', '2s'];
  const startAgent = () => Agent.serve(host, ['run', '--listen', '127.0.0.1:9755', ...flags], 9755);
  const reasons = (wanted: string) =>
    objects.report(host.name, ({ status }) => status.conditions.map(({ reason }) => reason).join() === wanted);
  const [leader] = await startTwo();
  let agent = await startAgent();
  await objects.leak(id, 'Suspected Forgotten');
  await leader.passes(10);
  expect(await leader.metric('stale_node_leaks')).toBeUndefined();

  await agent.daemon.stop('KILL');
  await reasons('AgentSilent,AgentSilent');
  await leader.passes(8);
  expect([await leader.metric('stale_node_leaks', `node="${host.name}"`), (await objects.leaks()).length]).toEqual([
    1, 1,
  ]);
  agent = await startAgent();
  await reasons('PassSucceeded');
  await until('the metric goes', async () => (await leader.metric('stale_node_leaks')) === undefined);

  await agent.daemon.stop('KILL');
  await cluster.kubectl('delete', 'node', host.name);
  const names = () => cluster.kubectl('get', 'leaks,nodereports', '-o', 'name');
  await until('its objects go', async () => (await names()) === 'nodereport.allocgc.dev/allocgc-controller\n');
});
