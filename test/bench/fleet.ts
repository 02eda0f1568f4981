// What a fleet asks of a real API server while nothing changes, and how the controller's pass grows with it.
import { randomUUID } from 'node:crypto';
import { kubeconfigOf, reportingCluster } from '../lab/chart.ts';
import { startController } from '../lab/controller.ts';
import type { Kubernetes } from '../lab/kubernetes.ts';
import { script } from '../lab/lab-host.ts';
import { inLab } from '../lab/lab.ts';
import { Objects } from '../lab/objects.ts';
import { rounded, usageOf } from '../lab/usage.ts';
import { sleep, until } from '../lab/wait.ts';
import { copyOf, type Originals, recordOriginals, startStandIn, timePasses } from './stand-in.ts';

const HEARTBEAT_S = 30;
const QUIET_S = 60;
/** Each node has so many allocations, each with a registration, and brings one more service name. */
const PER_NODE = 10;
const PAGE = 5000;

function repliesFor(real: Originals, nodes: number) {
  const services = Array.from({ length: nodes }, (_, n) => {
    const changes = () => ({
      [real.id]: randomUUID(),
      [real.node.ID]: `${String(n).padStart(8, '0')}${real.node.ID.slice(8)}`,
    });
    const all = Array.from({ length: PER_NODE }, () => copyOf([real.stub, real.registration], changes()));
    return { ServiceName: `web${n}`, stubs: all.map(([stub]) => stub), body: all.map(([, one]) => one) };
  });
  const stubs = services.flatMap((service) => service.stubs);
  const pages = Array.from({ length: Math.ceil(stubs.length / PAGE) }, (_, n) => [
    `/v1/allocations?namespace=*&task_states=false&per_page=${PAGE}&next_token=${n || ''}`,
    {
      body: stubs.slice(n * PAGE, (n + 1) * PAGE),
      headers: (n + 1) * PAGE < stubs.length ? { 'x-nomad-nexttoken': n + 1 } : {},
    },
  ]);
  return {
    '/.well-known/jwks.json': { body: { keys: [{ kid: 'bench' }] } },
    '/v1/agent/members': { body: real.members },
    '/v1/volumes': { body: [] },
    '/v1/services': {
      body: [{ Namespace: 'default', Services: services.map(({ ServiceName }) => ({ ServiceName })) }],
    },
    ...Object.fromEntries(pages),
    ...Object.fromEntries(services.map(({ ServiceName, body }) => [`/v1/service/${ServiceName}`, { body }])),
  };
}

async function measure(cluster: Kubernetes, real: Originals, nodes: number) {
  const { host } = cluster;
  const objects = new Objects(cluster);
  const standIn = await startStandIn(host, repliesFor(real, nodes));
  const agents = await host.start(
    'agents',
    script('test/bench/inside/reporters.ts', cluster.kubeconfig, nodes, HEARTBEAT_S),
  );
  const kubeconfig = await kubeconfigOf(cluster, 'allocgc-controller', 'allocgc');
  await until('all leak', () => agents.log().includes('all leak'), 300);
  await until(
    'all have reported',
    async () => (await objects.leaks()).filter(({ status }) => status).length === nodes,
    300,
  );
  const controller = await startController(host, ['--kubeconfig', kubeconfig, '--interval', '3s']);
  const { ms, requests, kB } = await timePasses(controller, 30);

  const before = await objects.requestsByKind();
  await sleep(QUIET_S * 1000);
  const asked = Object.entries(await objects.requestsByKind())
    .map(([what, n]) => [what, n - (before[what] ?? 0)] as const)
    .filter(([, n]) => n > 0);
  if (agents.log().trim() !== 'all leak') throw new Error(`the agents had trouble: ${agents.log().slice(0, 1000)}`);
  const residentMB = Math.round(usageOf(controller.daemon).residentMB);
  for (const daemon of [agents, controller.daemon, standIn]) await daemon.stop('TERM');
  return {
    quiet: { nodes, ...Object.fromEntries(asked) },
    controller: { nodes, passMs: ms, msPerNode: rounded(ms / nodes, 2), requests, kB, residentMB },
  };
}

export async function fleet(): Promise<void> {
  const real = await recordOriginals();
  const results = [];
  for (const nodes of [250, 1000])
    results.push(await inLab(async (lab) => measure(await reportingCluster(lab), real, nodes)));
  console.log(
    `requests for allocgc's kinds in ${QUIET_S} s, at a heartbeat of ${HEARTBEAT_S} s (reach: no write but those)`,
  );
  console.table(results.map(({ quiet }) => quiet));
  console.log(`the controller's pass over ${PER_NODE} registered allocations a node (reach: no more ms for each node)`);
  console.table(results.map(({ controller }) => controller));
}
