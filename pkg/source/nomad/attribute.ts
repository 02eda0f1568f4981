import type { CsiCollector } from '../../collector/csi/csi.ts';
import type { PodmanContainer } from '../../collector/podman/belief.ts';
import type { PodmanCoverage } from '../../collector/podman/podman.ts';
import type { Binds } from '../../host/binds.ts';
import type { Observation, Reader } from '../../model/collector.ts';
import { collate, groupBy } from '../../model/group.ts';
import type { AgentService } from '../../model/kinds/consul.ts';
import type { Namespace } from '../../model/kinds/network.ts';
import type { Container, Process } from '../../model/kinds/runtime.ts';
import type { Cgroup, Directory, Mount } from '../../model/kinds/storage.ts';
import { isUuid, type OwnerOnHost } from '../../model/owner.ts';
import { attributeNetwork, type NetworkReaders, occupantsOf, type TakesOwnerless } from '../network.ts';
import { type UnusedResources, unusedResources } from '../verdicts.ts';
import type { Client } from './client.ts';
import { homesOf, namespaceHolder, ownedContainer, processesOf, runsIn, withNamespace } from './containers.ts';
import type { NomadVolumePath } from './csi-layout.ts';
import { type Owned, ownedDirectories, ownedMounts, provesClient, sortCgroups } from './files.ts';
import { type Helper, helperOf } from './helpers.ts';
import { isAllocDir } from './layout.ts';
import type { Memo } from './memo.ts';
import { attributeTasks } from './tasks.ts';

export const NOMAD = 'nomad';

export interface NomadReaders extends NetworkReaders {
  readonly client: Reader<Client>;
  readonly containers: Reader<Container>;
  readonly podman: Reader<PodmanContainer>;
  readonly podmanCoverage: Reader<PodmanCoverage>;
  readonly processes: Reader<Process>;
  readonly volumes: CsiCollector<NomadVolumePath>;
  readonly mounts: Reader<Mount>;
  readonly binds: Reader<Binds>;
  readonly cgroups: Reader<Cgroup>;
  readonly directories: Reader<Directory>;
  readonly services: Reader<AgentService>;
}

/** What the host shows of one allocation. */
export interface AllocationOnHost extends OwnerOnHost {
  readonly is: 'allocation';
  readonly helpers: readonly Helper[];
  /** Those under another `alloc_dir`. They are evidence, and are never ended. */
  readonly helpersElsewhere: readonly Helper[];
  readonly namespaces: readonly Namespace[];
  /** Its cgroups with random names, which only the ledger can tie to it once its processes are gone. */
  readonly cgroups: readonly { readonly name: string; readonly task: string }[];
  readonly published: readonly NomadVolumePath[];
  /** A volume that it once published is still staged. */
  readonly leftStaged: boolean;
  readonly hasDirectory: boolean;
  /** What ties it to this client's data directory, if anything does. */
  readonly proof?: string;
  /** A mount or descriptor of it lies under another data directory. */
  readonly foreign: boolean;
  /** allocgc itself runs in it. */
  readonly own: boolean;
}

export type NomadOwner = AllocationOnHost | UnusedResources;

export interface NomadOptions {
  /** The allocation that allocgc itself runs in, if it does. */
  readonly ownId?: string;
  readonly takesOwnerless?: TakesOwnerless;
}

/** Pure: sorts what the host has by allocation. Staging mounts have no one owner, and are left to the verdicts. */
export function attribute(
  host: Observation,
  readers: NomadReaders,
  memos: ReadonlyMap<string, Memo>,
  { ownId, takesOwnerless }: NomadOptions,
): NomadOwner[] {
  const [client] = host.of(readers.client);
  const allocDirs = client?.allocDirs ?? [];
  const processes = host.of(readers.processes);
  const self = processes.find((process) => process.self);

  const ownedContainers = [
    ...host.of(readers.containers).flatMap(ownedContainer),
    ...host.of(readers.podman).map((one) => [one.claim.owner, one] as const),
  ];
  const containers = collate(ownedContainers);
  const allHelpers = processes.flatMap((process) => helperOf(process) ?? []);
  const helpers = groupBy(allHelpers, ({ id }) => [id]);
  const remembered = [...memos].flatMap(([id, memo]) =>
    (memo.cgroups ?? []).map(({ name, task }) => [name, { id, task }] as const),
  );
  const tasks = attributeTasks(processes, allHelpers, allocDirs, new Map(remembered));
  const taskCgroups = groupBy(tasks.cgroups, ([, { id }]) => [id]);

  const holderOf = namespaceHolder(ownedContainers);
  const namespaces = groupBy(host.of(readers.namespaces), (namespace) => [holderOf(namespace) ?? '']);
  const network = attributeNetwork(host, readers, holderOf, takesOwnerless);

  const volumes = host.of(readers.volumes);
  const published = groupBy(volumes, ({ holder }) => [holder ?? '']);
  const staged = (memo: Memo | undefined): boolean =>
    memo?.volumes?.some(({ volume }) => published.get('')?.some((path) => path.volume === volume)) ?? false;
  const cgroups = sortCgroups(host.of(readers.cgroups), tasks);
  const mounts: Owned[] = client ? ownedMounts(host.of(readers.mounts), client) : [];
  const files = collate([...mounts, ...cgroups.owned, ...ownedDirectories(host.of(readers.directories))]);

  const services = groupBy(host.of(readers.services), ({ allocation }) => [allocation]);

  const onHost = (id: string): AllocationOnHost => {
    const of = <T>(groups: ReadonlyMap<string, readonly T[]>): readonly T[] => groups.get(id) ?? [];
    const local = of(helpers).filter((helper) => allocDirs.includes(helper.allocDir));
    const ownProcesses = [
      ...of(tasks.processes),
      ...local.map(({ process, role, task }) => ({ ...process, detail: `nomad ${role} of task ${task}` })),
    ];
    const homes = [
      ...of(helpers).map((helper) => helper.allocDir),
      ...of(containers).flatMap((one) => homesOf(one, id)),
    ];
    const isHere =
      homes.some((home) => client && isAllocDir(client, home)) ||
      of(published).length > 0 ||
      of(files).some(provesClient);
    return {
      is: 'allocation',
      owner: { source: NOMAD, id },
      resources: [
        ...of(containers).map((container) => withNamespace(container, of(namespaces))),
        ...ownProcesses,
        ...of(namespaces).filter(({ name }) => name === id),
        ...of(network.byHolder),
        ...of(published),
        ...of(files),
        ...of(services),
      ],
      occupants: occupantsOf(of(namespaces), of(containers), [...ownProcesses, ...processesOf(of(containers))]),
      helpers: local,
      helpersElsewhere: of(helpers).filter((helper) => !allocDirs.includes(helper.allocDir)),
      namespaces: of(namespaces),
      cgroups: of(taskCgroups)
        .filter(([name]) => of(files).some((one) => one.kind === 'cgroup' && one.detail === name))
        .map(([name, { task }]) => ({ name, task })),
      published: of(published),
      leftStaged: staged(memos.get(id)),
      hasDirectory: of(files).some(({ kind }) => kind === 'directory'),
      proof: isHere ? "a mount, descriptor or directory of it is in this client's directories" : undefined,
      foreign: !isHere && homes.length > 0,
      own:
        id === ownId ||
        ownProcesses.some((one) => one.self) ||
        of(containers).some((one) => self !== undefined && runsIn(one, self)),
    };
  };

  const groups = [
    containers,
    helpers,
    tasks.processes,
    namespaces,
    network.byHolder,
    published,
    files,
    services,
    memos,
  ];
  const allocations = [...new Set(groups.flatMap((group) => [...group.keys()]))].filter(isUuid).map(onHost);
  return [
    ...allocations.filter(({ resources, leftStaged }) => resources.length > 0 || leftStaged),
    ...[...network.unused, ...collate(cgroups.unused)].map(([id, resources]) => unusedResources(NOMAD, id, resources)),
  ];
}
