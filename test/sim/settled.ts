import { stillRouted } from './consul.ts';
import { remnantLeft } from './kubelet-leaks.ts';
import { isExempt, type Workload } from './workload.ts';
import type { World } from './world.ts';

/** No fault is under way, the client answers, and no workload is still starting or stopping. */
export const isQuiet = ({ faults, time, disturbedAt, client, node }: World) =>
  faults === 0 &&
  time.now >= disturbedAt &&
  client.pid !== undefined &&
  time.now >= client.deafUntil &&
  !node.workloads.some((one) => !one.hasRun && one.cancel) &&
  !node.workloads.some(
    (one) => one.supervised && (one.stopping || (one.job.prestart && one.tasks.at(-1)!.container?.running)),
  );

const hasPlugin = ({ node }: World) => node.workloads.some((one) => one.job.plugin && one.running && one.supervised);

/** Whether the model knows of any ground on which a leak may rightly wait for an operator. */
function mayBeHeld(world: World, workload: Workload): boolean {
  const { node, servers, reached } = world;
  // Without its record, any allocation on such a node may be the unlisted driver's.
  if (workload.job.runtime || (servers.hasPluginDriver && !servers.of(workload))) return true;
  if (workload.job.plugin && node.staged.size > 0) return true;
  if (node.staged.has(workload.job.volume!) && !workload.running) {
    return !hasPlugin(world) || node.workloads.some((other) => other !== workload && other.published);
  }
  const hasOnlyData = workload.hasDirectory && node.remainsOf(workload).length === 0;
  if (!workload.running && !hasOnlyData)
    return node.workloads.some((other) => other !== workload && other.interface === workload.address);
  const placement = servers.of(workload);
  // Kubernetes keeps no record of a pod that has ended.
  const isOnRecord = (one: Workload) =>
    servers.of(one) && !(world.scheduler.name === 'kubernetes' && servers.of(one)!.allDead);
  const forgotten = node.workloads.filter((other) => other.hasRun && !isOnRecord(other));
  const serversLostState = [
    'restored servers',
    'rebuilt servers',
    'leader change',
    "another region's answers",
    "a stranger's servers",
  ].some((fault) => reached.has(`fault: ${fault}`));
  if (serversLostState || (world.settings.exempt && !world.oracle.known.has(workload))) return true;
  if (placement && isOnRecord(workload)) return placement.status === 'failed' && placement.desired === 'run';
  const { podman, exec, exec2 } = workload.job;
  const lacksHelper = podman !== undefined || (exec && exec2) || !workload.tasks.some(({ logmon }) => logmon);
  return forgotten.length > 3 || (workload.running && world.scheduler.name === 'nomad' && lacksHelper);
}

/** An exec2 task holds nothing open in its directory. Once that and its logmon have gone, only the ledger has a proof. */
function mayLackProof({ oracle }: World, workload: Workload): boolean {
  const { runtime, exec, exec2 } = workload.job;
  const showsClient = workload.hasDirectory || workload.tasks.some(({ logmon }) => logmon);
  return Boolean(runtime ?? (exec && exec2 && !showsClient && !oracle.known.has(workload)));
}

/** Once the faults have stopped, every leak must be gone, or Held for a stated reason. Says what is neither. */
export function unsettled(world: World): string | undefined {
  const { node, servers } = world;
  const statuses = Object.values(world.lastLook?.ledger.owners ?? {}).flatMap((entry) => entry.statuses);
  const underWay = statuses.find(({ phase }) => ['Suspected', 'Collecting', 'Failed'].includes(phase));
  if (underWay) return `a leak is still ${underWay.phase}: ${underWay.message}`;
  for (const workload of node.workloads.filter(({ job }) => !isExempt(job))) {
    const placement = servers.of(workload);
    const isPredecessor = node.workloads.some(
      (other) => other.previous === workload && (other.running || servers.of(other)),
    );
    const files =
      placement || world.scheduler.name !== 'nomad'
        ? []
        : [workload.hasSecrets && 'secrets', workload.hasDirectory && !isPredecessor && 'directory'];
    // The task of an unlisted runtime is nothing that allocgc could remove.
    const removable = node.remainsOf(workload).filter((name) => name !== 'container' || !workload.job.runtime);
    const remains = [...removable, ...files.filter(Boolean)];
    const idle =
      !workload.job.runtime &&
      workload.tasks.find(({ name, logmon, container }) => name === 'init' && logmon && !container);
    if (idle && placement?.desired === 'run' && placement.status === 'running' && !placement.initRuns)
      return `${workload.id} has an idle helper`;
    if (remains.length === 0 || workload.foreign || workload.supervised) continue;
    if (placement?.desired === 'run' && !placement.allDead) continue;
    if (world.scheduler.name === 'swarm' && placement?.allDead && !workload.running) continue;
    const state = world.stateOf(workload) ?? world.stateOf({ id: `sandbox-${workload.attachment}` });
    if (workload.running && mayLackProof(world, workload) && state?.startsWith('Reported Unproven')) continue;
    if (!state?.startsWith('Held') || !mayBeHeld(world, workload))
      return `${workload.id} still has ${remains}, and is ${state}`;
  }
  const remnant = remnantLeft(world);
  if (remnant) return remnant;
  const routed = stillRouted(world);
  if (routed) return `${routed.id} still has a service, and is ${world.stateOf(routed)}`;
  const isSpokenFor = (address: string) =>
    node.workloads.some((one) => one.address === address && node.remainsOf(one).length > 0);
  const isUsed = (volume: string) =>
    node.workloads.some((one) => one.job.volume === volume && (one.published || servers.of(one)?.allDead === false));
  const staged = [...node.staged].find((volume) => !isUsed(volume));
  if (staged && hasPlugin(world)) return `${staged} is still staged`;
  const forwarded = [...node.forwarded].find((address) => !isSpokenFor(address));
  if (forwarded) return `the forward rules of ${forwarded} are left`;
  return [...node.leases.values()].includes(undefined) ? 'an empty lease is left' : undefined;
}
