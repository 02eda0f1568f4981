// The processes that use what a pod has, whatever the runtime reports.
import type { Binds } from '../../host/binds.ts';
import type { Openers } from '../../host/openers.ts';
import { describeProcess } from '../../host/processes.ts';
import { groupBy } from '../../model/group.ts';
import type { PodContainer, ProcessFacts } from '../../model/kinds/runtime.ts';
import type { PodOnHost } from './attribute.ts';
import { podOfCgroup } from './cgroups.ts';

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
  /** Those in its cgroup or its containers. */
  membersOf(uid: string): readonly ProcessFacts[];
  /** The processes of its containers that the runtime has forgotten, or reports as ended. */
  straysOf(onHost: PodOnHost): ProcessFacts[];
}

/** A runtime's own helpers, such as conmon, have the container's ID somewhere in their cgroup. */
const isListed = ({ container, cgroups }: ProcessFacts, own: readonly PodContainer[]): boolean =>
  own.some(({ id, survived }) => !survived && (id === container || cgroups.some((path) => path.includes(id))));

export function podProcesses(
  all: readonly ProcessFacts[],
  containers: readonly PodContainer[],
  { binds, openers }: { readonly binds: Binds; readonly openers: Openers },
  root: string,
): Processes {
  const podOfContainer = new Map(containers.map(({ id, pod }) => [id, pod.uid]));
  const podOf = (process: ProcessFacts): string | undefined =>
    podOfContainer.get(process.container ?? '') ?? podOfCgroup(process);
  const members = groupBy(all, (process) => [podOf(process)]);

  const occupantsOf = ({ owner, containers: own, namespaces, published, resources }: PodOnHost): string[] => {
    const directory = `${root}/pods/${owner.id}`;
    const volumes = [
      ...published.filter(({ mounted, map }) => mounted && !map),
      ...resources.filter(({ kind, id }) => kind === 'mount' && id.startsWith(`${directory}/volumes/`)),
    ];
    // Pods that share a volume bind the same files, each through its own mount.
    const isInNoOtherPod = (process: ProcessFacts): boolean => (podOf(process) ?? owner.id) === owner.id;
    const binders = (path: string): ProcessFacts[] => binds.usersOf(path).filter(isInNoOtherPod);
    const devices = published.flatMap(({ id, map }) =>
      map ? [id, map.point].map((path) => openers.ofDevice(path)) : [],
    );
    const uses: [how: string, readonly ProcessFacts[]][] = [
      ['has one of its volumes mounted', volumes.flatMap(({ id }) => binders(id))],
      ['has its block device open', devices.flatMap(({ processes }) => processes).filter(isInNoOtherPod)],
      ['has its directory mounted', binders(directory)],
      ['runs in its network namespace', namespaces.flatMap(({ processes }) => processes)],
      ['runs in its cgroup', members.get(owner.id) ?? []],
    ];
    const described = uses.flatMap(([how, processes]) =>
      processes
        .filter((process) => !isListed(process, own))
        .map((process) => [process.pid, `${describeProcess(process)} ${how}`] as const),
    );
    const stacked = devices.flatMap(({ others }) => others).map((name) => `${name} uses its block device`);
    return [...new Map(described).values(), ...new Set(stacked)];
  };
  const straysOf = ({ owner, containers: own }: PodOnHost): ProcessFacts[] =>
    (members.get(owner.id) ?? []).filter((process) => process.container !== undefined && !isListed(process, own));
  return { podOf, occupantsOf, straysOf, membersOf: (uid) => members.get(uid) ?? [] };
}
