// An idle agent in each configuration, at its default timings beside 10 real workloads, and a bare Node process.
import { readFileSync, statSync } from 'node:fs';
import { Agent, scan } from '../lab/allocgc.ts';
import { helmUpgrade, outsideAgent, reportingCluster } from '../lab/chart.ts';
import { Consul, consulService } from '../lab/consul.ts';
import { scriptJob, serve } from '../lab/jobs.ts';
import { Kubernetes, webPod } from '../lab/kubernetes.ts';
import type { Daemon, LabHost } from '../lab/lab-host.ts';
import { inLab, type Lab } from '../lab/lab.ts';
import { nomadWithPodman, Podman } from '../lab/podman.ts';
import { Swarm } from '../lab/swarm.ts';
import { rounded, usageOf } from '../lab/usage.ts';
import { sleep, until } from '../lab/wait.ts';

/** An agent in a pod waits up to a minute before its first pass, and times its findings for a minute after that. */
const WARM_UP_S = 150;
const WATCH_S = 180;
const ACCOUNT = '/run/secrets/kubernetes.io/serviceaccount';
const TEN = [...Array(10).keys()];

export interface Configuration {
  readonly name: string;
  readonly host: LabHost;
  /** The agent's `--node-name`, where the host has several agents. */
  readonly node?: string;
  readonly env?: Record<string, string>;
}

async function allAreWanted(host: LabHost, env?: Configuration['env']): Promise<void> {
  await until('all are wanted', async () => {
    const { status, stderr } = await scan(host, [], { env });
    if (status !== 0 || !stderr.includes('10 wanted')) throw new Error(stderr);
    return true;
  });
}

/** A host with Nomad, Docker and 10 allocations that have a bridge network each. */
export async function quietNode(lab: Lab): Promise<LabHost> {
  const { host, nomad } = await lab.node();
  await Promise.all(TEN.map((n) => nomad.runWeb(`web${n}`, 8080 + n)));
  await allAreWanted(host);
  return host;
}

async function onNomad(lab: Lab): Promise<Configuration[]> {
  const [host, cluster] = await Promise.all([quietNode(lab), reportingCluster(lab)]);

  // The credentials that a pod has.
  const { users } = JSON.parse(readFileSync(await outsideAgent(cluster, 'pod'), 'utf8'));
  host.write(`${ACCOUNT}/token`, users[0].user.token);
  host.write(`${ACCOUNT}/namespace`, 'allocgc-hosts');
  host.write(`${ACCOUNT}/ca.crt`, readFileSync(cluster.host.file('pki/apiserver.crt'), 'utf8'));
  const inPod = { KUBERNETES_SERVICE_HOST: cluster.host.ip, KUBERNETES_SERVICE_PORT: '6443' };
  const outside = { ALLOCGC_KUBECONFIG: await outsideAgent(cluster, 'outside') };
  return [
    { name: 'Nomad', host, node: 'plain' },
    { name: 'Nomad, --reporter nomad', host, node: 'variables', env: { ALLOCGC_REPORTER: 'nomad' } },
    { name: "Nomad, reporting with a pod's credentials", host, node: 'pod', env: inPod },
    { name: 'Nomad, reporting by --kubeconfig', host, node: 'outside', env: outside },
  ];
}

async function withConsulAndPodman(lab: Lab): Promise<Configuration[]> {
  const host = await lab.host();
  const [consul, podman] = await Promise.all([new Consul(host).start(), Podman.start(host)]);
  const nomad = await nomadWithPodman(host, [], { consul: consul.forNomad });
  for (const n of TEN) {
    const Networks = [{ Mode: 'bridge', ReservedPorts: [{ Label: 'http', Value: 8080 + n, To: 80 }] }];
    const group = { Networks, Tasks: [podman.task('httpd', serve(80))], Services: [consulService(`web${n}`)] };
    await nomad.run(scriptJob(`web${n}`, '', '', group));
  }
  await until('all are registered', async () => (await consul.services('_nomad-task-')).length === TEN.length);
  await allAreWanted(host);
  return [{ name: 'Nomad with Consul and Podman', host }];
}

async function onKubernetes(lab: Lab): Promise<Configuration[]> {
  const node = await Kubernetes.startNode(await lab.host(), await lab.host());
  await helmUpgrade(node, { agent: { enabled: false } });
  for (const n of TEN) await node.place(webPod(`web${n}`, 8080 + n));
  await node.kubectl('wait', '--for=condition=Ready', 'pod', '--all', '--timeout=180s');
  const env = { ALLOCGC_KUBECONFIG: node.kubeconfig };
  await allAreWanted(node.host, env);
  return [{ name: 'Kubernetes, reporting by --kubeconfig', host: node.host, env }];
}

async function onSwarm(lab: Lab): Promise<Configuration[]> {
  const swarm = await Swarm.start(lab);
  const host = await swarm.addWorker(lab);
  await swarm.createService('web', ['--replicas', String(TEN.length)]);
  await allAreWanted(host);
  return [{ name: 'Swarm', host }];
}

export async function configurations(lab: Lab): Promise<Configuration[]> {
  const all = [];
  for (const layOut of [onNomad, onKubernetes, withConsulAndPodman, onSwarm]) all.push(...(await layOut(lab)));
  return all;
}

function startAgent({ host, node = host.name, env }: Configuration, port: number): Promise<Agent> {
  const flags = ['--mode', 'enforce', '--node-name', node, '--state-dir', host.file(node), '--listen', `:${port}`];
  return Agent.serve(host, ['run', ...flags], port, { env });
}

/** An agent that is blind, or has lost its store, does less than an idle one. */
async function checkHealth(agent: Agent): Promise<void> {
  const isWell = (await agent.get('/readyz')) !== undefined && (await agent.metric('fleet_commands_readable')) !== 0;
  if (!isWell) throw new Error(`an agent is not ready: ${agent.daemon.log()}`);
}

export const idle = () =>
  inLab(async (lab) => {
    const all = await configurations(lab);
    const agents = await Promise.all(all.map((one, i) => startAgent(one, 9753 + i)));
    const bare = await all[0].host.start('bare', ['node', '--eval', 'setInterval(() => {}, 30_000)']);
    const daemons: Daemon[] = [bare, ...agents.map(({ daemon }) => daemon)];
    const passes = () =>
      Promise.all(agents.map(async (agent) => (await agent.metric('reconcile_duration_seconds_count')) ?? 0));

    await sleep(WARM_UP_S * 1000);
    const before = await passes();
    const samples = [daemons.map(usageOf)];
    const watchedFrom = Date.now();
    const startedAt = performance.now();
    while (performance.now() - startedAt < WATCH_S * 1000) {
      await sleep(1000);
      samples.push(daemons.map(usageOf));
    }
    const seconds = (performance.now() - startedAt) / 1000;
    const counts = [0, ...(await passes()).map((after, i) => after - before[i])];
    await Promise.all(agents.map(checkHealth));
    const wroteLedger = ({ host, node = host.name }: Configuration) =>
      statSync(host.file(node, 'ledger.json')).mtimeMs > watchedFrom;

    console.log(`over ${WATCH_S} s; the most resident (aim: 90 MB), and a core's share with children (aim: 0.2%)`);
    console.table(
      ['bare Node', ...all.map(({ name }) => name)].map((process, i) => {
        const cpuSeconds = samples.at(-1)![i].cpuSeconds - samples[0][i].cpuSeconds;
        return {
          process,
          residentMB: Math.round(Math.max(...samples.map((usage) => usage[i].residentMB))),
          percent: rounded((cpuSeconds / seconds) * 100, 2),
          passes: counts[i],
          msPerPass: counts[i] && Math.round((cpuSeconds * 1000) / counts[i]),
          wroteLedger: i > 0 && wroteLedger(all[i - 1]),
        };
      }),
    );
  });
