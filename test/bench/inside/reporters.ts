// reporters.ts KUBECONFIG COUNT HEARTBEAT_S: many simulated agents that report to Kubernetes.
import { objectApi } from '../../../pkg/fleet/kubernetes/api-client.ts';
import { kubernetesStore } from '../../../pkg/fleet/kubernetes/store.ts';
import { openClient } from '../../../pkg/source/kubernetes/connection.ts';
import { sleep } from '../../lab/wait.ts';
import { startAgent } from './simulated-agent.ts';

const [kubeconfig, count, heartbeatS] = process.argv.slice(2);
const store = kubernetesStore(objectApi(await openClient({ path: kubeconfig })));
const timings = { intervalMs: 5000, heartbeatMs: Number(heartbeatS) * 1000 };

// The leaks come once all have started: a first list costs this API server as much as all leaks together.
let leaking = 0;
for (let n = 0; n < Number(count); n++)
  await startAgent(store, { node: `node-${n}`, leaks: () => n < leaking, ...timings });
while (leaking++ < Number(count)) await sleep(60);
console.log('all leak');
