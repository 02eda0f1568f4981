// What goes wrong only under a kubelet and a CRI runtime.
import { among, during, type Events } from './event.ts';
import { schedule } from './events.ts';
import { VOLUMES } from './servers.ts';
import type { Workload } from './workload.ts';
import type { World } from './world.ts';

/** A pod whose network is made, and whose sandbox the runtime does not list yet. */
export interface Start {
  readonly workload: Workload;
  readonly sandbox: string;
  readonly address: string;
  /** The last CNI plugin has returned, so its result is cached. */
  readonly cached: boolean;
  /** The kubelet process that asked for it. */
  readonly kubelet: number | undefined;
}

/** The record of a staging path with nothing mounted, whose plugin may still hold a session. */
export interface StagingRecord {
  readonly volume: string;
  readonly writtenAt: number;
  /** The kubelet that wrote it, and needs it for as long as it runs. */
  readonly kubelet?: number;
}

/** What the model of a node has only on Kubernetes. */
export class KubeletState {
  readonly starts = new Set<Start>();
  readonly records = new Set<StagingRecord>();
  /** Pods whose containers the runtime does not list, although they run. */
  readonly forgotten = new Set<Workload>();
  /** Pods that are Running on record and have yet to start, as after a reboot. */
  readonly restarting = new Set<Workload>();
  /** Mounts of a staged volume outside its pods' publish paths. */
  readonly binds = new Set<{ volume: string; point: string; root: string; since: number }>();
  /** While above 0, another runtime answers, which has no pods. */
  wrongRuntime = 0;
  /** When each kubelet process was first seen. */
  readonly startedAt = new Map<number | undefined, number>();
}

const states = new WeakMap<World, KubeletState>();

export function kubeletOf(world: World): KubeletState {
  if (!states.has(world)) states.set(world, new KubeletState());
  const state = states.get(world)!;
  if (!state.startedAt.has(world.client.pid)) state.startedAt.set(world.client.pid, world.time.now);
  return state;
}

export function beginStart(world: World, workload: Workload, cached: boolean): Start {
  const sandbox = world.node.serial(64);
  const address = `10.244.0.${parseInt(sandbox.slice(8, 10), 16)}`;
  const start = { workload, sandbox, address, cached, kubelet: world.client.pid };
  kubeletOf(world).starts.add(start);
  return start;
}

export const KUBERNETES_FAULTS: Events = {
  'slow start of a sandbox': [
    3,
    (world, { job, ms, flag }) => {
      const start = beginStart(world, schedule(world, job, ms), flag);
      world.time.after(ms, () => kubeletOf(world).starts.delete(start));
    },
  ],
  'pod that waits for its volume after a reboot': [
    2,
    (world, event) => {
      const volume = among(VOLUMES, event)!;
      const workload = schedule(world, { ...event.job, volume, port: 8080 }, event.ms);
      world.node.staged.add(volume);
      return during(world, event.ms, kubeletOf(world).restarting, workload);
    },
  ],
  'wrong runtime': [
    2,
    (world, { ms }) => world.during(ms, () => (kubeletOf(world).wrongRuntime++, () => kubeletOf(world).wrongRuntime--)),
  ],
  'runtime forgets a pod': [
    3,
    (world, event) => {
      const running = world.node.workloads.filter((one) => one.running && !one.foreign);
      const workload = among(running, event);
      return workload ? during(world, event.ms, kubeletOf(world).forgotten, workload) : false;
    },
  ],
  'unmounted staging path': [
    2,
    (world, { flag }) => {
      if (!world.node.workloads.some(({ job, running }) => job.plugin && running)) return false;
      const written = flag ? { writtenAt: world.time.now, kubelet: world.client.pid } : { writtenAt: -1 };
      return kubeletOf(world).records.add({ volume: `old${world.node.serial(9)}`, ...written });
    },
  ],
  'volume mounted elsewhere': [
    3,
    (world, event) => {
      const volume = among([...world.node.staged], event);
      if (!volume) return false;
      const bind = {
        volume,
        point: `/mnt/${world.node.serial(9)}`,
        root: event.flag ? '/' : '/part',
        since: world.time.now,
      };
      return during(world, event.ms, kubeletOf(world).binds, bind);
    },
  ],
};
