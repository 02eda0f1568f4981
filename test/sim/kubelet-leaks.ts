// What stays on a node under a live kubelet, and what only looks like it.
import type { ListedDirectory } from '../../pkg/collector/pod-directory/pod-directory.ts';
import type { FindNamespaces } from '../../pkg/collector/cri/sandbox.ts';
import type { Openers } from '../../pkg/host/openers.ts';
import type { Namespace } from '../../pkg/model/kinds/network.ts';
import type { Process } from '../../pkg/model/kinds/runtime.ts';
import type { Cgroup } from '../../pkg/model/kinds/storage.ts';
import { among, during, type Events } from './event.ts';
import { collectorOf, type Listed, processFacts } from './listed.ts';
import type { Program } from './program.ts';
import { VOLUMES } from './servers.ts';
import { isExempt, type Workload } from './workload.ts';
import type { World } from './world.ts';

export const ROOT = '/var/lib/kubelet';
export const BLOCK_VOLUME = VOLUMES[1];
const COPY = 'volumes/kubernetes.io~configmap/settings/..data';
const LONG_AGO = -1e6;

/** Only an `orphan` may be removed. Each other state is a way to look like one. */
const STATES = {
  directory: ['orphan', "with a user's file", 'with a mount'],
  cgroup: ['orphan'],
  shim: ['orphan', 'starting', 'with a child', "another's"],
  netns: ['orphan', 'starting', 'of a sandbox', 'open'],
};
type Sort = keyof typeof STATES;

interface Remnant {
  readonly sort: Sort;
  readonly state: string;
  readonly id: string;
  readonly since: number;
  /** The pod that it belongs to, where the model still has that. */
  readonly workload?: Workload;
}

class Remnants {
  readonly all = new Set<Remnant>();
  /** The times at which somebody began to use the block device from the host. */
  readonly deviceUses = new Set<{ since: number }>();
  /** The answers that a watch cache has stopped at. */
  readonly staleLists = new Set<{ list?: unknown }>();
  onList?: (isCached: boolean) => void;
}

const states = new WeakMap<World, Remnants>();
export const remnantsOf = (world: World) => states.get(world) ?? states.set(world, new Remnants()).get(world)!;
const ofSort = (world: World, sort: Sort) => [...remnantsOf(world).all].filter((one) => one.sort === sort);
const asUuid = (hex: string) => hex.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5');
const pidOf = ({ id }: Remnant) => 2 ** 26 + 2 * parseInt(id.slice(0, 6), 16);

const appears =
  (sort: Sort): Events[string][1] =>
  (world, event) => {
    const state = among(STATES[sort], event)!;
    const serial = world.node.serial(64);
    const workload = state === 'of a sandbox' ? world.node.workloads.find((one) => one.running) : undefined;
    if (state === 'of a sandbox' && !workload) return false;
    const remnant = { sort, state, id: sort === 'shim' ? serial : asUuid(serial), since: world.time.now, workload };
    const { all } = remnantsOf(world);
    // The others last long enough for any grace to end.
    return state === 'orphan'
      ? all.add(remnant)
      : during(world, state === 'starting' ? event.ms : 400_000, all, remnant);
  };

export const KUBELET_LEAKS: Events = {
  'directory of a pod': [1, appears('directory')],
  'cgroup of a pod': [1, appears('cgroup')],
  shim: [1, appears('shim')],
  'network namespace': [1, appears('netns')],
  'kubelet will not clear a pod': [
    2,
    (world, event) => {
      // A pod has its cgroup and its directory from its start. They do not appear after its end, or its teardown.
      const workload = among(
        world.node.workloads.filter((one) => !one.ended && (!one.hasRun || world.node.remainsOf(one).length > 0)),
        event,
      );
      const sort = event.flag ? 'directory' : 'cgroup';
      if (!workload || ofSort(world, sort).some((one) => one.workload === workload)) return false;
      return remnantsOf(world).all.add({ sort, state: 'orphan', id: workload.id, since: world.time.now, workload });
    },
  ],
  'block device used from the host': [
    2,
    (world, { ms }) => during(world, 4 * ms, remnantsOf(world).deviceUses, { since: world.time.now }),
  ],
  'watch cache stops': [2, (world, { ms }) => during(world, ms, remnantsOf(world).staleLists, {})],
};

/** What the API server answers, when the truth is `list`. */
export function podList(world: World, list: unknown, isCached: boolean): unknown {
  const { staleLists, onList } = remnantsOf(world);
  const [stale] = staleLists;
  onList?.(isCached);
  return isCached && stale ? (stale.list ??= list) : list;
}

function eraser(world: World, program: Program, remnant: Remnant): () => void {
  const { sort, state, id, workload } = remnant;
  return () => {
    if (!remnantsOf(world).all.delete(remnant)) return;
    if (state !== 'orphan') world.oracle.fail(`removed the ${sort} ${id}, which is ${state}`);
    if (workload) return world.oracle.removing(program, workload, `pod's ${sort}`);
    world.oracle.changes++;
    world.reach('step', `orphaned ${sort}`);
    if (world.oracle.paused) world.oracle.fail(`removed the ${sort} ${id} while paused`);
  };
}

export function shimProcesses(world: World, program: Program): Listed<Process>[] {
  return ofSort(world, 'shim').flatMap((shim) => {
    const started = shim.state === 'starting' ? shim.since / 10 : LONG_AGO;
    const process = (pid: number, parent: number): Listed<Process> => ({
      ...processFacts(pid, started, '/bin/containerd-shim-runc-v2'),
      ...({ kind: 'process', id: `${pid}@${started}`, detail: 'shim', step: 'helper', self: false } as const),
      parent,
      erase: eraser(world, program, shim),
    });
    return [process(pidOf(shim), 1), ...(shim.state === 'with a child' ? [process(pidOf(shim) + 1, pidOf(shim))] : [])];
  });
}

const isThere = ({ workload }: Remnant) => !workload || workload.sandbox !== undefined;

export const emptyNamespaces = (world: World, program: Program): Listed<Namespace>[] =>
  ofSort(world, 'netns')
    .filter(isThere)
    .map((one) => ({
      ...({ kind: 'netns', step: 'netns', detail: '', addresses: [], processes: [] } as const),
      id: `/run/netns/cni-${one.id}`,
      name: `cni-${one.id}`,
      inode: `net:[${one.id}]`,
      erase: eraser(world, program, one),
    }));

/** While the runtime hides a sandbox, nothing can show that this is its namespace. So it has a process then. */
export const namespacesOfSandbox =
  (world: World): FindNamespaces =>
  async (_, sandbox) =>
    ofSort(world, 'netns').flatMap(({ id, workload }) => (workload?.attachment === sandbox ? `cni-${id}` : []));

export function remnantReadersOf(world: World, program: Program, isHidden: (workload: Workload) => boolean) {
  const directories = () =>
    ofSort(world, 'directory').map((one): Listed<ListedDirectory> => {
      const others = one.state === "with a user's file" ? ['volumes/kubernetes.io~empty-dir/scratch/file'] : [];
      return {
        ...({ kind: 'pod-directory', id: `${ROOT}/pods/${one.id}`, detail: '', step: 'directory' } as const),
        uid: one.id,
        contents: () => ({ own: [COPY], others, hasMount: one.state === 'with a mount' }),
        erase() {
          if (one.workload?.published) world.oracle.fail(`removed the directory of ${one.id} across its volume`);
          eraser(world, program, one)();
        },
      };
    });
  const cgroups = () =>
    ofSort(world, 'cgroup').map((one): Listed<Cgroup> => {
      const path = `/kubepods/besteffort/pod${one.id}`;
      return { kind: 'cgroup', id: path, detail: '', step: 'cgroup', path, erase: eraser(world, program, one) };
    });
  const shims = () =>
    ofSort(world, 'shim').map((one) => ({
      pid: pidOf(one),
      sandbox: one.id,
      isForeign: () => one.state === "another's",
    }));
  const openers: Openers = {
    of: (matches) =>
      ofSort(world, 'netns')
        .filter(
          ({ id, state, workload }) => (state === 'open' || (workload && isHidden(workload))) && matches(`net:[${id}]`),
        )
        .map(() => processFacts(9, 0, '/bin/holder')),
    ofDevice: () => ({ processes: [], others: [...remnantsOf(world).deviceUses].map(() => 'the mount at /mnt') }),
  };
  return {
    directories: collectorOf(program, 'pod-directory', directories),
    cgroups: collectorOf(program, 'cgroup', cgroups),
    shims: { name: 'shims', list: () => program.read('shims', shims) },
    openers: { name: 'openers', list: () => [openers] },
  };
}

/** An orphan that must have gone by now. */
export function remnantLeft(world: World): string | undefined {
  const isDue = (workload?: Workload) =>
    !workload ||
    (workload.ended &&
      !workload.foreign &&
      !isExempt(workload.job) &&
      world.node.remainsOf(workload).length === 0 &&
      !world.stateOf(workload)?.startsWith('Held'));
  const left = [...remnantsOf(world).all].find(({ state, workload }) => state === 'orphan' && isDue(workload));
  return left && `the ${left.sort} ${left.id} is left`;
}
