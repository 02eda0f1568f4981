// starting-agents.ts KUBECONFIG COUNT FILE: simulated agents that start at one instant, each under its own account.
// It ends when all have reported, and keeps their ledgers in FILE for the next start.
import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import https from 'node:https';
import { createSecureContext } from 'node:tls';
import { objectApi } from '../../../pkg/fleet/kubernetes/api-client.ts';
import type { ObjectApi } from '../../../pkg/fleet/kubernetes/api.ts';
import { kubernetesStore } from '../../../pkg/fleet/kubernetes/store.ts';
import { ledgerInMemory } from '../../../pkg/fleet/kubernetes/stored-ledger.ts';
import type { Link, Store } from '../../../pkg/fleet/store.ts';
import { EMPTY_LEDGER } from '../../../pkg/model/ledger.ts';
import { decodeLedger } from '../../../pkg/reconcile/ledger-format.ts';
import { loadConfig } from '../../../pkg/source/kubernetes/client.ts';
import { sleep } from '../../lab/wait.ts';
import { clientAs } from './account.ts';
import { startAgent } from './simulated-agent.ts';

export interface Started {
  readonly startedAt: number;
  readonly endedAt: number;
  readonly reported: number;
  /** Those that began their first pass before they had read their commands. */
  readonly uninformed: number;
  readonly cpuSeconds: number;
}

const DEFAULTS = { intervalMs: 30_000, heartbeatMs: 300_000 };
const GIVE_UP_MS = 180_000;

const [kubeconfig, count, file] = process.argv.slice(2);
// One process makes the connections of all agents, and must not be slower than the server. Each has a full handshake.
const ca = readFileSync(loadConfig({ path: kubeconfig }).getCurrentCluster()!.caFile!);
https.globalAgent = new https.Agent({
  keepAlive: true,
  maxCachedSessions: 0,
  secureContext: createSecureContext({ ca }),
});

const isRestart = existsSync(file);
const saved: { leakId: string; text?: string }[] = isRestart
  ? JSON.parse(readFileSync(file, 'utf8'))
  : Array.from({ length: Number(count) }, () => ({ leakId: randomUUID() }));
const agents = saved.map(({ leakId, text }, n) => ({
  node: `node-${n}`,
  api: objectApi(clientAs(kubeconfig, 'allocgc-hosts', `node-${n}`)),
  kept: { leakId, ledger: ledgerInMemory(text ? decodeLedger(text) : EMPTY_LEDGER) },
  unwritten: new Set(isRestart ? ['NodeReport'] : ['NodeReport', 'Leak']),
}));
let uninformed = 0;

async function start({ node, api, kept, unwritten }: (typeof agents)[number]): Promise<void> {
  const setStatus: ObjectApi['setStatus'] = async (object, signal) => {
    const written = await api.setStatus(object, signal);
    unwritten.delete(object.kind);
    return written;
  };
  const real = kubernetesStore({ ...api, setStatus });
  let link: Link | undefined;
  let control: (() => unknown) | undefined;
  const store: Store = {
    ...real,
    link: (options, clock) => (link = real.link(options, clock)),
    followControl: (following) => (control = real.followControl(following)) as ReturnType<Store['followControl']>,
  };
  await startAgent(store, { node, kept, leaks: () => true, isPod: true, ...DEFAULTS });
  if (!link?.commands().objects || !control?.()) uninformed++;
}

const [startedAt, cpuBefore] = [Date.now(), process.cpuUsage()];
for (const agent of agents) void start(agent);
const reported = () => agents.filter(({ unwritten }) => unwritten.size === 0).length;
while (reported() < agents.length && Date.now() - startedAt < GIVE_UP_MS) await sleep(100);
const { user, system } = process.cpuUsage(cpuBefore);
const cpuSeconds = (user + system) / 1e6;
const result: Started = { startedAt, endedAt: Date.now(), reported: reported(), uninformed, cpuSeconds };

const texts = agents.map(async ({ kept: { leakId, ledger } }) => ({ leakId, text: await ledger.read() }));
writeFileSync(file, JSON.stringify(await Promise.all(texts)));
writeFileSync(`${file}.result`, JSON.stringify(result));
process.exit(0);
