// "Dead must be shown": whether an allocation runs, also under a runtime that allocgc cannot list.
import type { Binds } from '../../host/binds.ts';
import { programOf } from '../../host/processes.ts';
import type { Namespace } from '../../model/kinds/network.ts';
import type { Process, ProcessFacts } from '../../model/kinds/runtime.ts';
import type { OwnerOnHost } from '../../model/owner.ts';
import type { AllocationOnHost } from './attribute.ts';
import type { Client } from './client.ts';
import type { NomadVolumePath } from './csi-layout.ts';
import type { Memo } from './memo.ts';
import { EXECUTOR_DRIVERS } from './record.ts';
import type { NodeRecord } from './schema.ts';
import { attributeTasks } from './tasks.ts';

const LISTED_DRIVERS = ['docker', ...EXECUTOR_DRIVERS];

const unlisted = (drivers: readonly string[]): string[] => drivers.filter((name) => !LISTED_DRIVERS.includes(name));

/** Some builds of Nomad have this driver for Nomad's own tests. It starts no process. */
const MOCK_DRIVER = 'mock_driver';

/** The drivers of this node that allocgc cannot list. */
export const unlistedDriversOf = ({ Drivers }: NodeRecord): string[] =>
  unlisted(
    Object.entries(Drivers ?? {}).flatMap(([name, driver]) => (driver?.Detected && name !== MOCK_DRIVER ? [name] : [])),
  ).sort();

export interface HostFacts {
  readonly client: Client;
  readonly allocations: readonly AllocationOnHost[];
  readonly processes: readonly Process[];
  readonly namespaces: readonly Namespace[];
  readonly binds: Binds;
  /** Those that this node has, or has had. */
  readonly unlistedDrivers: readonly string[];
}

const describe = (processes: readonly ProcessFacts[], what: string): string[] =>
  processes.map((one) => `process ${one.pid} (${programOf(one)}) ${what}`);

/** The evidence for one observation. It costs more than the listings, so it is sought only for what may be a leak. */
export class LivenessEvidence {
  readonly #host: HostFacts;

  constructor(host: HostFacts) {
    this.#host = host;
  }

  /** The allocation's resources, with every process that uses what it has, and with what it means when there is none. */
  examine(onHost: AllocationOnHost, memo: Memo): AllocationOnHost {
    const unlessRunning = this.#unlessRunning(memo);
    const isStranger = (one: ProcessFacts): boolean => !owns(onHost, one);
    const ofVolumes = onHost.published
      .filter(({ mounted }) => mounted)
      .flatMap((path) => this.strangersOn(path).filter(isStranger));
    const occupants = [
      ...onHost.occupants,
      ...this.#tasksElsewhere(onHost),
      ...describe(this.#usersOfDirectory(onHost).filter(isStranger), 'has its directory mounted'),
      ...describe(ofVolumes, 'has its volume mounted'),
      ...describe(unlessRunning.is === 'unknown' ? this.#holdersOfAddress(onHost) : [], 'has its address'),
    ];
    return { ...onHost, occupants, unlessRunning };
  }

  /**
   * The processes that bind this volume and are no other allocation's. Each user of a shared volume shows the same
   * files, and so may its plugin.
   */
  strangersOn({ id, holder }: NomadVolumePath): ProcessFacts[] {
    const users = this.#host.binds.usersOf(id);
    if (users.length === 0) return [];
    const others = this.#host.allocations.filter(({ owner }) => owner.id !== holder);
    const theirs = new Set(others.flatMap((other) => this.#usersOfDirectory(other)));
    return users.filter((one) => !theirs.has(one) && !others.some((other) => owns(other, one)));
  }

  #unlessRunning({ last }: Memo): NonNullable<OwnerOnHost['unlessRunning']> {
    const drivers = last?.drivers;
    const unseen = drivers ? unlisted(drivers) : this.#host.unlistedDrivers;
    if (unseen.length > 0) {
      const whose = drivers ? 'its driver' : "its own driver is not known, and this node's driver";
      return { is: 'unknown', why: `${whose} ${unseen.join(', ')} is not supported, so allocgc cannot list its tasks` };
    }
    const listed = drivers?.length === 0 ? "each task's exit is recorded" : 'no container or process of it runs';
    return { is: 'dead', by: [listed, 'no other process uses its network, directory or volumes'] };
  }

  /** Its helpers show where its directory is, also under an `alloc_dir` that allocgc was not told of. */
  #usersOfDirectory({ owner, helpersElsewhere }: AllocationOnHost): ProcessFacts[] {
    const { client, binds } = this.#host;
    const allocDirs = new Set([client.allocDir, ...helpersElsewhere.map(({ allocDir }) => allocDir)]);
    return [...allocDirs].flatMap((allocDir) => binds.usersOf(`${allocDir}/${owner.id}`));
  }

  #tasksElsewhere({ owner, helpersElsewhere }: AllocationOnHost): string[] {
    return [...new Set(helpersElsewhere.map(({ allocDir }) => allocDir))].flatMap((allocDir) => {
      const { processes } = attributeTasks(this.#host.processes, helpersElsewhere, allocDir, new Map());
      return describe(
        processes.get(owner.id) ?? [],
        `is its task under ${allocDir}, which --nomad-alloc-dir must name`,
      );
    });
  }

  /** A driver may make a network namespace of its own, which names no allocation. */
  #holdersOfAddress({ resources }: AllocationOnHost): ProcessFacts[] {
    const leased = resources.flatMap((one) => (one.kind === 'ip-lease' ? one.address : []));
    const attributed = new Set(this.#host.allocations.flatMap(({ namespaces }) => namespaces));
    return this.#host.namespaces
      .filter((namespace) => !attributed.has(namespace) && namespace.addresses.some((one) => leased.includes(one)))
      .flatMap(({ processes }) => processes);
  }
}

const owns = ({ resources }: AllocationOnHost, { pid, started, container }: ProcessFacts): boolean =>
  resources.some(({ id }) => id === container || id === `${pid}@${started}`);
