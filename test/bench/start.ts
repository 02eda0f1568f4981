// A whole fleet starts at one instant against a real API server, while another client goes on asking it.
import { readFileSync } from 'node:fs';
import { reportingCluster } from '../lab/chart.ts';
import type { Kubernetes } from '../lab/kubernetes.ts';
import { type Daemon, script } from '../lab/lab-host.ts';
import { inLab } from '../lab/lab.ts';
import { Objects } from '../lab/objects.ts';
import { median, rounded, usageOf } from '../lab/usage.ts';
import { sleep, until } from '../lab/wait.ts';
import type { Asked } from './inside/other-client.ts';
import type { Started } from './inside/starting-agents.ts';

const AGENTS = Number(process.env.AGENTS ?? 1000);
const QUIET_MS = 5000;

const askedBy = (other: Daemon): Asked[] => (other.log().match(/^\{.*\}$/gm) ?? []).map((line) => JSON.parse(line));

async function startOtherClient(cluster: Kubernetes): Promise<Daemon> {
  await cluster.kubectl('create', 'configmap', 'other');
  await cluster.kubectl('create', 'role', 'other', '--verb=get,update', '--resource=configmaps');
  await cluster.kubectl('create', 'rolebinding', 'other', '--role=other', '--serviceaccount=default:other');
  const other = await cluster.host.start('other', script('test/bench/inside/other-client.ts', cluster.kubeconfig));
  await until('the other client is answered', () => askedBy(other).filter(({ failed }) => !failed).length > 10, 120);
  return other;
}

function latencyOf(other: Daemon, from: number, to: number) {
  const asked = askedBy(other).filter(({ at }) => at >= from && at <= to);
  const times = asked.map(({ ms }) => ms).sort((a, b) => a - b);
  return {
    requests: asked.length,
    failed: asked.filter(({ failed }) => failed).length,
    medianMs: median(times),
    p99Ms: times[Math.floor(times.length * 0.99)],
    slowestMs: times.at(-1),
  };
}

/** How many Leak objects the API server has read from etcd for lists. */
async function leaksFromEtcd(cluster: Kubernetes): Promise<number> {
  const metrics = await cluster.kubectl('get', '--raw', '/metrics');
  return Number(/^apiserver_storage_list_fetched_objects_total\{.*"leaks.*\} (\S+)$/m.exec(metrics)?.[1] ?? 0);
}

async function startAll(cluster: Kubernetes, name: string) {
  const { host, apiServer, kubeconfig } = cluster;
  const file = host.file('ledgers.json');
  const before = { asked: await new Objects(cluster).requestsByKind(), read: await leaksFromEtcd(cluster) };
  const { cpuSeconds } = usageOf(apiServer);
  const agents = await host.start(name, script('test/bench/inside/starting-agents.ts', kubeconfig, AGENTS, file));
  if ((await agents.exited) !== 0) throw new Error(`the agents ended early: ${agents.log().slice(-1000)}`);
  const warnings = agents.log().split('\n').filter(Boolean);
  if (warnings.length > 0) console.log(`${name}: the agents gave ${warnings.length} warnings, first ${warnings[0]}`);
  const serverCpuS = rounded(usageOf(apiServer).cpuSeconds - cpuSeconds);
  const started: Started = JSON.parse(readFileSync(`${file}.result`, 'utf8'));
  const { startedAt, endedAt, reported, uninformed } = started;
  const asked = Object.entries(await new Objects(cluster).requestsByKind());
  const requests = asked.reduce((sum, [what, n]) => sum + n - (before.asked[what] ?? 0), 0);
  const leaksRead = (await leaksFromEtcd(cluster)) - before.read;
  const seconds = rounded((endedAt - startedAt) / 1000);
  return {
    startedAt,
    endedAt,
    row: { reported, seconds, uninformed, requests, leaksRead, serverCpuS, agentsCpuS: rounded(started.cpuSeconds) },
  };
}

export const start = (): Promise<void> =>
  inLab(async (lab) => {
    const cluster = await reportingCluster(lab);
    const other = await startOtherClient(cluster);
    const quietAt = Date.now();
    await sleep(QUIET_MS);
    const [install, restart] = [await startAll(cluster, 'install'), await startAll(cluster, 'restart')];
    await until('the other client has its answers', () => askedBy(other).at(-1)!.at > restart.endedAt + 2000);

    console.log(`${AGENTS} agents with one leak each start at once (reach: all report within 120 s)`);
    console.log('uninformed: began a pass before reading their commands; leaksRead: from etcd, for lists');
    console.table({ 'first install': install.row, restart: restart.row });
    console.log("another client's reads and writes (reach: none fails)");
    console.table({
      'quiet server': latencyOf(other, quietAt, quietAt + QUIET_MS),
      'first install': latencyOf(other, install.startedAt, install.endedAt),
      restart: latencyOf(other, restart.startedAt, restart.endedAt),
    });
  });
