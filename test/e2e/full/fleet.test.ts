import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { expect } from '@jest/globals';
import { type Agent, allocgc, audit, auditedCommands } from '../../lab/allocgc.ts';
import { Fleet, STORES } from '../../lab/fleet.ts';
import { kindsLeft, processesRunning } from '../../lab/inventory.ts';
import { onNode, scriptJob } from '../../lab/jobs.ts';
import type { Nomad } from '../../lab/nomad.ts';
import { scenario } from '../../lab/scenario.ts';
import { sleep, until } from '../../lab/wait.ts';

const REPORTING = ['--grace', '2s', '--interval', '2s'];
const ENFORCING = [...REPORTING, '--mode', 'enforce'];
/** The first node's agent is in report mode. */
const flagsOf = (n: number) => (n === 0 ? REPORTING : ENFORCING);

async function approvesFromAfar(fleet: Fleet) {
  const [nomad] = fleet.clients;
  const { host } = nomad;
  const old = await nomad.runWeb('web', 8080);
  await nomad.failRestore(old);
  const replacement = await nomad.awaitAllocation('web', 'running', old);
  const { leaks } = await fleet.shows([old], 'Confirmed Terminated', 'port 8080');
  expect(leaks.map(({ spec }) => spec.node)).toEqual([host.name]);
  expect([await kindsLeft(host, old), await host.answer(8080)]).toEqual([expect.arrayContaining(['rules']), undefined]);
  const { stdout } = await fleet.run(['explain', '--fleet', '--port', '8080']);
  expect([stdout, stdout]).toEqual([expect.stringContaining(host.name), expect.stringContaining(old.slice(0, 8))]);

  const forbidden = await fleet.run(['approve', '--fleet', old], fleet.access('agent', host.name));
  expect([forbidden.status, forbidden.stderr]).toEqual([1, expect.stringMatching(/the token lacks|only an operator/)]);
  if (!fleet.cluster) {
    const env = fleet.access('agent').env;
    for (const path of [`allocgc/commands/${nomad.nodeId}`, 'allocgc/control']) {
      const put = await host.attempt([nomad.binary, 'var', 'put', '-force', path, 'version=1'], { env });
      expect([put.status, put.stderr]).toEqual([1, expect.stringMatching(/permission denied/i)]);
    }
  }
  expect(audit(host)).toEqual([]);

  expect(await fleet.run(['approve', '--fleet', old])).toMatchObject({ status: 0 });
  await until('the port reaches the replacement', async () => (await host.answer(8080)) === replacement);
  await fleet.shows([old], 'Collected Terminated');
  const by = expect.stringMatching(/^nobody@/);
  expect([await kindsLeft(host, old), auditedCommands(host)]).toMatchObject([[], [{ command: 'approve', by }]]);
  expect(audit(host).at(-1)).toMatchObject({ approved: true, approvedBy: by });
}

let leases = 0;
/** The smallest leak: a lease whose allocation the server never had. */
function leakOn({ host, leaseDir }: Nomad) {
  const id = randomUUID();
  const n = ++leases;
  return {
    id,
    exists: host.exists.bind(host, host.write(`${leaseDir}/172.26.${70 + (n >> 8)}.${n & 255}`, `${id}\r\neth0`)),
  };
}

async function pausesAll(fleet: Fleet, agents: Agent[]) {
  const enforcing = fleet.clients.slice(1);
  const leaking = setInterval(() => enforcing.forEach(leakOn), 500);
  try {
    await until('every node removes leaks', () => enforcing.every(({ host }) => audit(host).length > 0));
    const paused = await fleet.run(['pause', '--fleet', '--reason', 'restoring the servers']);
    expect(paused).toMatchObject({ status: 0 });
    await until('all are paused', async () =>
      (await Promise.all(agents.map((one) => one.metric('fleet_paused')))).every(Boolean),
    );
  } finally {
    clearInterval(leaking);
  }
  const kept = enforcing.map(leakOn);
  const ids = kept.map(({ id }) => id);
  await fleet.shows(ids, 'Held Forgotten', 'restoring the servers');
  const refused = await fleet.run(['resume', '--fleet'], fleet.access('agent', enforcing[0].host.name));
  expect([refused.status, refused.stderr]).toEqual([1, expect.stringMatching(/the token lacks|forbidden/)]);

  await fleet.stopStore();
  await agents[1].daemon.stop('KILL');
  agents[1] = await fleet.startAgent(enforcing[0], ENFORCING);
  const local = await allocgc(enforcing[0].host, ['get']);
  expect(local.stderr).toContain('the fleet was paused by nobody@');
  await fleet.startStore();
  await fleet.deleteControl();
  await until('it sees again', async () => (await agents[1].metric('blind')) === 0);
  await agents[1].passes(3);
  for (const { host } of enforcing) {
    const [pause] = auditedCommands(host);
    expect(pause).toMatchObject({ command: 'pause-fleet', reason: 'restoring the servers' });
    expect(audit(host).filter(({ time }) => time > pause.time)).toEqual([]);
  }
  expect(kept.map(({ exists }) => exists())).toEqual([true, true, true]);

  expect(await fleet.run(['resume', '--fleet'])).toMatchObject({ status: 0 });
  await until('the leaks go', () => !kept.some(({ exists }) => exists()));
}

async function brakesAll(fleet: Fleet, agents: Agent[]) {
  const { clients, server } = fleet;
  const ids = await Promise.all(
    clients.map((one, n) => one.run(onNode(one.nodeId, scriptJob(`app${n}`, 'raw_exec', 'exec sleep 7001')))),
  );
  const running = () =>
    Promise.all(clients.map(async ({ host }) => (await processesRunning(host, '^sleep 7001')).length));
  await Promise.all(agents.map((one) => one.passes(2)));

  await Promise.all(clients.map(({ client }) => client.stop('KILL')));
  for (const id of ids) await until('it is lost', async () => (await server.allocation(id)).ClientStatus === 'lost');
  for (const n of ids.keys()) await server.stopJob(`app${n}`, true);
  await server.forget(...ids);
  await until('all have the brake', async () =>
    (await Promise.all(agents.map((one) => one.metric('fleet_brake_engaged')))).every(Boolean),
  );
  // A node that is not ready holds its running leaks anyway.
  for (const { dataDir } of clients) rmSync(`${dataDir}/client/state.db`);
  await Promise.all(clients.map((one) => one.startClient()));
  await fleet.shows(ids, 'Held Forgotten', 'running owners turned Forgotten on 4 of 4 nodes');
  await Promise.all(agents.map((one) => one.passes(3)));
  expect(await Promise.all(agents.map((one) => one.metric('brake_engaged')))).toEqual([0, 0, 0, 0]);
  expect(await running()).toEqual([1, 1, 1, 1]);

  expect(await fleet.run(['approve', '--fleet', ids[1]])).toMatchObject({ status: 0 });
  await fleet.shows([ids[1]], 'Collected Forgotten');
  expect(await running()).toEqual([1, 0, 1, 1]);

  expect(await fleet.run(['resume', '--fleet'])).toMatchObject({ status: 0 });
  await fleet.shows(ids.slice(1), 'Collected Forgotten');
  await sleep(3000);
  expect([await running(), await agents[0].metric('fleet_brake_engaged')]).toEqual([[1, 0, 0, 0], 0]);
}

/** Each store lets an agent write what it likes into its own report. */
async function survivesForgery(fleet: Fleet, agents: Agent[]) {
  const [nomad] = fleet.clients;
  const { host } = nomad;
  const { id, exists } = leakOn(nomad);
  const [live] = (await nomad.allocations('web')).filter(({ ClientStatus }) => ClientStatus === 'running');
  const leak = (await fleet.shows([id], 'Confirmed Forgotten')).leaks.find(({ spec }) => spec.owner.id === id)!;
  await agents[0].daemon.signal('STOP');
  const steps = audit(host).length;
  const malformed = `/v1/var/allocgc/reports/${randomUUID()}`;
  const status = { ...leak.status, approved: true, message: 'forged \u001b[2J\u001b]0;title\u0007' };
  if (fleet.cluster) {
    const patch = ['--subresource=status', '--type=merge', '-p', JSON.stringify({ status })];
    await fleet.cluster.kubectl('patch', 'leak', leak.metadata.name, ...patch);
  } else {
    const path = `/v1/var/allocgc/reports/${nomad.nodeId}`;
    const { Items } = await nomad.api('GET', path);
    await nomad.api('PUT', path, { Items: { ...Items, leaks: JSON.stringify([{ ...leak, status }]) } });
    await nomad.api('PUT', malformed, { Items: { version: '1', report: '{"kind":' } });
  }
  const shown = await fleet.run(['get', '--fleet', '-o', 'wide']);
  expect(shown.stdout).toContain('forged \\u001b[2J');
  expect(shown.stdout + shown.stderr).not.toContain('\u001b');
  if (!fleet.cluster)
    expect([shown.status, shown.stderr]).toEqual([1, expect.stringContaining('is not a valid report')]);

  await agents[0].daemon.signal('CONT');
  await agents[0].passes(3);
  expect([audit(host).length, exists(), live?.ID]).toEqual([steps, true, await host.answer(8080)]);
  if (!fleet.cluster) await nomad.api('DELETE', malformed);
}

async function showsSilence(fleet: Fleet, agents: Agent[]) {
  const [, nomad] = fleet.clients;
  await agents[1].daemon.stop('TERM');
  const agent = await fleet.startAgent(nomad, [...ENFORCING, '--heartbeat', '2s']);
  await agent.passes(2);
  const narrowed = ['--node', nomad.host.name];
  expect(await fleet.run(['get', '--fleet', ...narrowed])).toMatchObject({ status: 0 });
  await agent.daemon.stop('KILL');
  await until('it is silent', async () => (await fleet.run(['nodes', ...narrowed])).stdout.includes('silent'));
  const { status, stderr } = await fleet.run(['get', '--fleet', ...narrowed]);
  expect([status, stderr]).toEqual([1, expect.stringContaining('silent')]);
  const paused = await fleet.run(['pause', '--fleet']);
  expect(paused.stdout + paused.stderr).toMatch(new RegExp(`3 of 4 agents[^]*not yet taken up on ${nomad.host.name}`));
}

for (const store of STORES) {
  scenario(
    `an operator sees, approves and pauses a fleet from one terminal, and the fleet brake trips, on ${store}`,
    async (lab) => {
      // The fleet brake needs more than three nodes.
      const fleet = await Fleet.start(lab, store, 4);
      const agents = await Promise.all(fleet.clients.map((one, n) => fleet.startAgent(one, flagsOf(n))));
      const controllers = [await fleet.startController([]), await fleet.startController([], 9754)];
      const names = async () => (await fleet.run(['nodes', '-o', 'name'])).stdout.trim().split('\n').sort();
      await until('all report', async () => (await names()).length === 5);
      expect(await names()).toEqual(['allocgc-controller', ...fleet.clients.map(({ host }) => host.name)]);
      expect((await Promise.all(controllers.map((one) => one.metric('controller_leader')))).sort()).toEqual([0, 1]);

      const [leaks, nodes] = [await fleet.watch('get', '--fleet'), await fleet.watch('nodes')];
      await approvesFromAfar(fleet);
      await survivesForgery(fleet, agents);
      await pausesAll(fleet, agents);
      await brakesAll(fleet, agents);
      // Both watches have outlasted the store's restart.
      expect(leaks.log()).toMatch(/Confirmed +Terminated[^]*Collected +Terminated[^]*the fleet brake was engaged/);
      expect(nodes.log()).toMatch(/ ok\n[^]*fleet-paused[^]*fleet-braked/);
      await showsSilence(fleet, agents);
    },
    12,
  );
}
