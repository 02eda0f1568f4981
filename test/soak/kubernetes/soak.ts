// Real pods come and go under a kubelet and a containerd that are restarted, beside an agent in enforce mode.
import { writeFileSync } from 'node:fs';
import type { AuditRecord } from '../../../pkg/reconcile/audit.ts';
import { Agent, audit, scan } from '../../lab/allocgc.ts';
import { Kubernetes, pluginCalls } from '../../lab/kubernetes.ts';
import type { PluginCall } from '../../lab/kubernetes/volumes.ts';
import { type Daemon, PROJECT } from '../../lab/lab-host.ts';
import type { Lab } from '../../lab/lab.ts';
import { startRegistry } from '../../lab/registry.ts';
import { sleep } from '../../lab/wait.ts';
import { faultsSeen, harmfulCalls, harmfulSteps, isAllocgcs, requestsLost, restarts } from './checks.ts';
import { Churn, pauseImage, PORTS } from './churn.ts';
import { type Sandbox, sandboxesOf, type Sighting } from './history.ts';
import { leftBehind } from './leftovers.ts';
import { dataLost } from './volumes.ts';

const GRACE_SECONDS = 3;
const AGENT = [
  '--mode',
  'enforce',
  '--grace',
  `${GRACE_SECONDS}s`,
  '--interval',
  '2s',
  '--collect',
  'default,directory',
];
/** allocgc waits up to 5 min for what may be starting. */
const SETTLING_MS = 8 * 60_000;

function historyOf(churn: Churn, witness: Daemon) {
  const lines = witness.log().split('\n').slice(0, -1);
  const sightings = lines.map((line): Sighting => JSON.parse(line));
  const pods = churn.pods.all();
  return { sightings, pods, sandboxes: sandboxesOf(sightings, pods, churn.outages) };
}

/** Waits until the host has only what the live pods need. Returns what else it has in the end. */
async function settle(churn: Churn, witness: Daemon): Promise<string[]> {
  for (const endAt = Date.now() + SETTLING_MS; ; await sleep(10_000)) {
    const { pods, sandboxes } = historyOf(churn, witness);
    const live = pods.filter(({ deletedAt }) => !deletedAt);
    const left = await leftBehind(witness.host, live, sandboxes);
    if (left.length === 0 && (await scan(witness.host)).status !== 0) left.push('scan is blind, or still finds a leak');
    writeFileSync(witness.host.file('left.log'), left.join('\n'));
    if (left.length === 0 || Date.now() > endAt) return left;
  }
}

const isSlow = ({ from, startedAt = from }: Sandbox) => startedAt - from > 4 * GRACE_SECONDS * 1000;

/** A run in which allocgc had nothing to remove, or nothing to be wrong about, proves nothing. */
function notShown(records: AuditRecord[], calls: PluginCall[], sandboxes: Sandbox[], forgotten: string[]): string[] {
  const isUnstaged = (handle: string) =>
    calls.some((call) => isAllocgcs(call) && call.method === 'NodeUnstageVolume' && call.volumeId === handle);
  return [
    ...['rules', 'lease', 'unstage']
      .filter((step) => !records.some((one) => one.step === step))
      .map((step) => `no leak needed the step ${step}, so the run shows too little`),
    ...forgotten.filter((handle) => !isUnstaged(handle)).map((handle) => `allocgc did not unstage ${handle}`),
    ...(sandboxes.some(isSlow) ? [] : ['no sandbox waited long for its image, so the run shows too little']),
  ];
}

export async function soakKubernetes(lab: Lab, minutes: number): Promise<string[]> {
  const [host, builder] = [await lab.host(), await lab.host()];
  const registry = await startRegistry(await lab.host());
  const options = {
    gated: true,
    podCgroups: true,
    pauseImage: pauseImage(registry),
    kubeletConfig: { serializeImagePulls: false },
  };
  const churn = new Churn(await Kubernetes.startNode(host, builder, false, options), registry);
  const program = `${PROJECT}test/soak/kubernetes/witness.js`;
  const witness = await host.start('witness', ['node', program, host.ip, ...PORTS.map(String)]);
  const agent = await Agent.start(host, AGENT);
  await churn.begin();
  const failures = await churn.play(minutes);
  console.log(`${new Date().toISOString()} waiting for the last leaks to go`);
  const left = await settle(churn, witness);

  const { sightings, pods, sandboxes } = historyOf(churn, witness);
  const [records, calls] = [audit(host), pluginCalls(host)];
  writeFileSync(host.file('history.log'), JSON.stringify({ pods, sandboxes, outages: churn.outages, calls }));
  console.table({
    ...churn.played,
    pods: pods.length,
    sandboxes: sandboxes.length,
    'slow sandboxes': sandboxes.filter(isSlow).length,
    requests: sightings.filter(({ answer }) => answer).length,
    passes: await agent.metric('reconcile_duration_seconds_count'),
    collected: new Set(records.map(({ owner }) => owner.id)).size,
    ...Object.fromEntries(
      records.map(({ step }) => [`step ${step}`, records.filter((one) => one.step === step).length]),
    ),
  });
  return [
    ...failures,
    ...harmfulSteps(records, pods, sandboxes),
    ...harmfulCalls(calls, pods),
    ...restarts(pods, churn.outages),
    ...requestsLost(pods, sightings),
    ...faultsSeen(pods),
    ...dataLost(churn.volumes, pods),
    ...left,
    ...notShown(records, calls, sandboxes, churn.forgotten),
  ];
}
