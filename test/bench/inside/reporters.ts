// reporters.ts KUBECONFIG COUNT HEARTBEAT_S: the product's reporter for many nodes, each with one leak that never changes.
import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { systemClock } from '../../../pkg/host/clock.ts';
import { objectApi } from '../../../pkg/fleet/kubernetes/api-client.ts';
import { kubernetesStore } from '../../../pkg/fleet/kubernetes/store.ts';
import { openClient } from '../../../pkg/source/kubernetes/connection.ts';
import { DEFAULT_KINDS } from '../../../pkg/model/resource.ts';
import type { Source } from '../../../pkg/model/source.ts';
import { ledgerInMemory } from '../../../pkg/fleet/kubernetes/stored-ledger.ts';
import { EMPTY_LEDGER } from '../../../pkg/model/ledger.ts';
import { runLoop } from '../../../pkg/reconcile/loop.ts';
import { Reconciler } from '../../../pkg/reconcile/reconciler.ts';
import { Reporter } from '../../../pkg/fleet/reporter.ts';
import { createLogger } from '../../../pkg/report/log.ts';
import { judgeUnused, type UnusedResources, unusedResources } from '../../../pkg/source/verdicts.ts';
import { sleep } from '../../lab/wait.ts';

const INTERVAL_MS = 5000;
const [kubeconfig, count, heartbeatS] = process.argv.slice(2);
const store = kubernetesStore(objectApi(await openClient({ path: kubeconfig })));
const policy = { mode: 'report', graceMs: 0, collect: new Set(DEFAULT_KINDS), maxBackoffMs: 0 } as const;
const log = createLogger('warn');
const { signal } = new AbortController();
setMaxListeners(0, signal);

// The leaks come once all have started: a first list costs this API server as much as all leaks together.
let leaking = 0;
for (let n = 0; n < Number(count); n++) {
  const leak = unusedResources('nomad', randomUUID(), [{ kind: 'ip-lease', id: 'lease', detail: '', step: 'lease' }]);
  const source: Source<UnusedResources> = {
    name: 'nomad',
    needs: [],
    isId: () => true,
    attribute: () => (n < leaking ? [leak] : []),
    judge: async (all) => ({ judged: all.map(judgeUnused), claims: [], cluster: { id: 'lab', knowsNode: true } }),
  };
  const identity = { node: `node-${n}`, mode: 'report', version: 'bench', sources: ['nomad'] };
  const options = { ...identity, maxObjects: 100, heartbeatMs: Number(heartbeatS) * 1000 };
  const reporter = new Reporter(store, options, systemClock, log);
  const machine = {
    sources: [source],
    clock: systemClock,
    ledger: ledgerInMemory(EMPTY_LEDGER),
    audit: async () => undefined,
    lock: async () => () => undefined,
    commands: reporter.commands,
  };
  const reconciler = new Reconciler(machine, policy, INTERVAL_MS, reporter.listener);
  await reporter.start(reconciler.timer, signal);
  void runLoop(reconciler, systemClock, INTERVAL_MS, signal);
}
while (leaking++ < Number(count)) await sleep(60);
console.log('all leak');
