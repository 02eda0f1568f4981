// The processes that use what a pod has, whatever the runtime reports.
import type { Binds } from '../../host/binds.ts';
import { describeProcess } from '../../host/processes.ts';
import { groupBy } from '../../model/group.ts';
import type { PodContainer, ProcessFacts } from '../../model/kinds/runtime.ts';
import type { PodOnHost } from './attribute.ts';

/** Under systemd, a UID has underscores for its hyphens. A static pod's has neither. */
const POD_CGROUP = /[/-]pod([0-9a-f]{8}(?:[_-]?[0-9a-f]{4}){3}[_-]?[0-9a-f]{12})(?:\.slice)?(?:[/:]|$)/;
const CONTAINER_ID = /[0-9a-f]{64}/;

/** The pod whose cgroup a process is in. One inside a container's cgroup belongs to another cluster, such as kind's. */
export function podOfCgroup({ cgroups }: ProcessFacts): string | undefined {
  for (const path of cgroups) {
    const match = POD_CGROUP.exec(path);
    if (match && !CONTAINER_ID.test(path.slice(0, match.index))) return match[1]?.replaceAll('_', '-');
  }
  return undefined;
}

/** What has been shown of a pod that has no running container and no occupant. */
export const DEAD = {
  is: 'dead',
  by: [
    'the runtime lists no running container of it',
    'no process uses its cgroups, its network namespace, its directory or its volumes',
  ],
} as const;

export interface Processes {
  /** The pod that a process belongs to, by its container or by its cgroup. */
  podOf(process: ProcessFacts): string | undefined;
  /** Describes those that use what this pod has, and that stopping its containers would not end. */
  occupantsOf(onHost: PodOnHost): string[];
  /** The processes of its containers that the runtime has forgotten, or reports as ended. */
  straysOf(onHost: PodOnHost): ProcessFacts[];
}

/** A runtime's own helpers, such as conmon, have the container's ID somewhere in their cgroup. */
const isListed = ({ container, cgroups }: ProcessFacts, own: readonly PodContainer[]): boolean =>
  own.some(({ id, survived }) => !survived && (id === container || cgroups.some((path) => path.includes(id))));

export function podProcesses(
  all: readonly ProcessFacts[],
  containers: readonly PodContainer[],
  binds: Binds,
  root: string,
): Processes {
  const podOfContainer = new Map(containers.map(({ id, pod }) => [id, pod.uid]));
  const podOf = (process: ProcessFacts): string | undefined =>
    podOfContainer.get(process.container ?? '') ?? podOfCgroup(process);
  const members = groupBy(all, (process) => [podOf(process)]);

  const occupantsOf = ({ owner, containers: own, namespaces, published, resources }: PodOnHost): string[] => {
    const directory = `${root}/pods/${owner.id}`;
    const volumes = [
      ...published.filter(({ mounted }) => mounted),
      ...resources.filter(({ kind, id }) => kind === 'mount' && id.startsWith(`${directory}/volumes/`)),
    ];
    // Pods that share a volume bind the same files, each through its own mount.
    const binders = (path: string): ProcessFacts[] =>
      binds.usersOf(path).filter((process) => (podOf(process) ?? owner.id) === owner.id);
    const uses: [how: string, readonly ProcessFacts[]][] = [
      ['has one of its volumes mounted', volumes.flatMap(({ id }) => binders(id))],
      ['has its directory mounted', binders(directory)],
      ['runs in its network namespace', namespaces.flatMap(({ processes }) => processes)],
      ['runs in its cgroup', members.get(owner.id) ?? []],
    ];
    const described = uses.flatMap(([how, processes]) =>
      processes
        .filter((process) => !isListed(process, own))
        .map((process) => [process.pid, `${describeProcess(process)} ${how}`] as const),
    );
    return [...new Map(described).values()];
  };
  const straysOf = ({ owner, containers: own }: PodOnHost): ProcessFacts[] =>
    (members.get(owner.id) ?? []).filter((process) => process.container !== undefined && !isListed(process, own));
  return { podOf, occupantsOf, straysOf };
}
