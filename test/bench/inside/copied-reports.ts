// copied-reports.ts KUBECONFIG NODES LEAKS: one simulated agent reports a leak, and its objects are copied to other nodes.
import pLimit from 'p-limit';
import { objectApi } from '../../../pkg/fleet/kubernetes/api-client.ts';
import { kubernetesStore } from '../../../pkg/fleet/kubernetes/store.ts';
import type { Leak, NodeReport } from '../../../pkg/report/objects.ts';
import { openClient } from '../../../pkg/source/kubernetes/connection.ts';
import { until } from '../../lab/wait.ts';
import { startAgent } from './simulated-agent.ts';

const [kubeconfig, nodes, leaks] = process.argv.slice(2);
const api = objectApi(await openClient({ path: kubeconfig }));
// The copies never write again, and with this heartbeat they do not count as silent.
await startAgent(kubernetesStore(api), { node: 'node-0', leaks: () => true, intervalMs: 1000, heartbeatMs: 3600_000 });

async function copy(kind: 'Leak' | 'NodeReport', count: number): Promise<void> {
  const original = await until(`there is a ${kind}`, async () =>
    (await api.list<Leak | NodeReport>({ kind })).items.find(({ status }) => status),
  );
  const { name, labels } = original.metadata;
  const text = JSON.stringify({ ...original, metadata: { name, labels } });
  const others = Array.from({ length: count - 1 }, (_, n) => `node-${n + 1}`);
  await pLimit(16).map(others, async (node) => {
    const object = JSON.parse(text.replaceAll('node-0', node));
    if (kind === 'Leak') object.metadata.name += `-${node}`;
    await api.setStatus({ ...(await api.create(object)), status: object.status });
  });
}

await copy('Leak', Number(leaks));
await copy('NodeReport', Number(nodes));
process.exit(0);
