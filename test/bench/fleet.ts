// What a fleet asks of a real API server while nothing changes.
import { reportingCluster } from '../lab/chart.ts';
import type { Kubernetes } from '../lab/kubernetes.ts';
import { script } from '../lab/lab-host.ts';
import { inLab } from '../lab/lab.ts';
import { Objects } from '../lab/objects.ts';
import { sleep, until } from '../lab/wait.ts';

const HEARTBEAT_S = 30;
const QUIET_S = 60;

async function measure(cluster: Kubernetes, nodes: number) {
  const { host } = cluster;
  const objects = new Objects(cluster);
  const agents = await host.start(
    'agents',
    script('test/bench/inside/reporters.ts', cluster.kubeconfig, nodes, HEARTBEAT_S),
  );
  await until('all leak', () => agents.log().includes('all leak'), 300);
  await until(
    'all have reported',
    async () => (await objects.leaks()).filter(({ status }) => status).length === nodes,
    300,
  );

  const before = await objects.requestsByKind();
  await sleep(QUIET_S * 1000);
  const asked = Object.entries(await objects.requestsByKind())
    .map(([what, n]) => [what, n - (before[what] ?? 0)] as const)
    .filter(([, n]) => n > 0);
  if (agents.log().trim() !== 'all leak') throw new Error(`the agents had trouble: ${agents.log().slice(0, 1000)}`);
  return { nodes, ...Object.fromEntries(asked) };
}

export async function fleet(): Promise<void> {
  const results = [];
  for (const nodes of [250, 1000])
    results.push(await inLab(async (lab) => measure(await reportingCluster(lab), nodes)));
  console.log(
    `requests for allocgc's kinds in ${QUIET_S} s, at a heartbeat of ${HEARTBEAT_S} s (reach: no write but those)`,
  );
  console.table(results);
}
