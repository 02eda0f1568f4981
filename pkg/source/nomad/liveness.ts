// "Dead must be shown": whether an allocation runs, also under a runtime that allocgc cannot list.
import { programOf } from '../../host/processes.ts';
import type { Observation } from '../../model/collector.ts';
import { copyWith } from '../../model/group.ts';
import type { Namespace } from '../../model/kinds/network.ts';
import type { ProcessFacts } from '../../model/kinds/runtime.ts';
import type { Liveness } from '../../model/owner.ts';
import { Blind } from '../../model/verdict.ts';
import type { AllocationOnHost, NomadReaders } from './attribute.ts';
import type { Client } from './client.ts';
import { runsIn } from './containers.ts';
import type { NomadVolumePath } from './csi-layout.ts';
import type { Memo } from './memo.ts';
import { PODMAN, type PodmanGaps, podmanGaps } from './podman.ts';
import { EXECUTOR_DRIVERS } from './record.ts';
import type { NodeRecord } from './schema.ts';
import { attributeTasks } from './tasks.ts';

/** Every process of an exec2 task is born in a cgroup that names the task. */
const LISTED_DRIVERS = ['docker', 'exec2', ...EXECUTOR_DRIVERS];

const unlisted = (drivers: readonly string[]): string[] => drivers.filter((name) => !LISTED_DRIVERS.includes(name));

/** Some builds of Nomad have this driver for Nomad's own tests. It starts no process. */
const MOCK_DRIVER = 'mock_driver';

/** The drivers of this node that allocgc cannot list, or can list only while their socket answers. */
export const unlistedDriversOf = ({ Drivers }: NodeRecord): string[] =>
  unlisted(
    Object.entries(Drivers ?? {}).flatMap(([name, driver]) => (driver?.Detected && name !== MOCK_DRIVER ? [name] : [])),
  ).sort();

export interface LivenessEvidence {
  /** The allocation with every process that uses what it has, and with what it means when there is none. */
  examine(onHost: AllocationOnHost, memo: Memo): AllocationOnHost;
  /** The processes that bind this volume and are no other allocation's. Each user of a shared volume shows its files. */
  strangersOn(path: NomadVolumePath): ProcessFacts[];
  /** Whether the listings would show a task of this allocation that runs under this driver. */
  wouldShow(onHost: AllocationOnHost, driver: string): boolean;
}

const describe = (processes: readonly ProcessFacts[], what: string): string[] =>
  processes.map((one) => `process ${one.pid} (${programOf(one)}) ${what}`);

/** @param nodesDrivers the unlisted drivers that this node has, or has had */
function livenessByDriver(
  { last }: Memo,
  nodesDrivers: readonly string[],
  podman: PodmanGaps,
): Exclude<Liveness, { is: 'running' }> {
  const drivers = last?.drivers;
  const possible = drivers ? unlisted(drivers) : nodesDrivers;
  const unseen = possible.filter((name) => name !== PODMAN);
  if (unseen.length > 0) {
    const whose = drivers ? 'its driver' : "its own driver is not known, and this node's driver";
    return { is: 'unknown', why: `${whose} ${unseen.join(', ')} is not supported, so allocgc cannot list its tasks` };
  }
  const why = podman.container ?? (possible.includes(PODMAN) ? podman.store : undefined);
  if (why !== undefined) return { is: 'unknown', why };
  const listed = drivers?.length === 0 ? "each task's exit is recorded" : 'no container or process of it runs';
  return { is: 'dead', by: [listed, 'no other process uses its network, directory or volumes'] };
}

/** This evidence costs more than the listings, so it is sought only for what may be a leak. */
export function livenessEvidence(
  host: Observation,
  readers: NomadReaders,
  client: Client,
  allocations: readonly AllocationOnHost[],
  nodesDrivers: readonly string[],
): LivenessEvidence {
  const [binds] = host.of(readers.binds);
  if (!binds) throw new Blind('HostUnreadable', 'cannot read the mounts of other namespaces');
  const [coverage] = host.of(readers.podmanCoverage);

  /** Its helpers show where its directory is, also under an `alloc_dir` that allocgc was not told of. */
  const otherDirsOf = ({ helpersElsewhere }: AllocationOnHost): string[] => [
    ...new Set(helpersElsewhere.map(({ allocDir }) => allocDir)),
  ];
  const usersOfDirectory = (one: AllocationOnHost): ProcessFacts[] =>
    [...client.allocDirs, ...otherDirsOf(one)].flatMap((allocDir) => binds.usersOf(`${allocDir}/${one.owner.id}`));

  const tasksElsewhere = (one: AllocationOnHost): string[] =>
    otherDirsOf(one).flatMap((allocDir) => {
      const tasks = attributeTasks(host.of(readers.processes), one.helpersElsewhere, [allocDir], new Map()).processes;
      return describe(
        tasks.get(one.owner.id) ?? [],
        `is its task under ${allocDir}, which --nomad-alloc-dir must name`,
      );
    });

  let unattributed: Namespace[] | undefined;
  const otherNamespaces = (): Namespace[] => {
    const attributed = new Set(allocations.flatMap(({ namespaces }) => namespaces));
    return host.of(readers.namespaces).filter((namespace) => !attributed.has(namespace));
  };

  /** A driver may make a network namespace of its own, which names no allocation. */
  const holdersOfAddress = ({ resources }: AllocationOnHost): ProcessFacts[] => {
    const leased = resources.flatMap((one) => (one.kind === 'ip-lease' ? one.address : []));
    return (unattributed ??= otherNamespaces()).flatMap(({ addresses, processes }) =>
      addresses.some((one) => leased.includes(one)) ? processes : [],
    );
  };

  const strangersOn = ({ id, holder }: NomadVolumePath): ProcessFacts[] => {
    const users = binds.usersOf(id);
    if (users.length === 0) return [];
    const others = allocations.filter(({ owner }) => owner.id !== holder);
    const theirs = new Set(others.flatMap(usersOfDirectory));
    return users.filter((one) => !theirs.has(one) && !others.some((other) => owns(other, one)));
  };

  const examine = (onHost: AllocationOnHost, memo: Memo): AllocationOnHost => {
    const unlessRunning = livenessByDriver(memo, nodesDrivers, podmanGaps(coverage, onHost.owner.id));
    const isStranger = (one: ProcessFacts): boolean => !owns(onHost, one);
    const ofVolumes = onHost.published.filter(({ mounted }) => mounted).flatMap(strangersOn);
    const occupants = [
      ...onHost.occupants,
      ...tasksElsewhere(onHost),
      ...describe(usersOfDirectory(onHost).filter(isStranger), 'has its directory mounted'),
      ...describe(ofVolumes.filter(isStranger), 'has its volume mounted'),
      ...describe(unlessRunning.is === 'unknown' ? holdersOfAddress(onHost) : [], 'has its address'),
    ];
    return copyWith(onHost, { occupants, unlessRunning });
  };
  const wouldShow = ({ owner }: AllocationOnHost, driver: string): boolean => {
    if (driver !== PODMAN) return LISTED_DRIVERS.includes(driver);
    const { store, container } = podmanGaps(coverage, owner.id);
    return (store ?? container) === undefined;
  };
  return { examine, strangersOn, wouldShow };
}

const owns = ({ resources }: AllocationOnHost, process: ProcessFacts): boolean =>
  resources.some((one) => ('binds' in one ? runsIn(one, process) : one.id === `${process.pid}@${process.started}`));
