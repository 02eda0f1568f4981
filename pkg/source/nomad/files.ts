import { posix } from 'node:path';
import type { Cgroup, Directory, Mount } from '../../model/kinds/storage.ts';
import { isUuid } from '../../model/owner.ts';
import type { Resource } from '../../model/resource.ts';
import { ANYTHING, type Use } from '../../model/use.ts';
import type { ClientDirs } from './client.ts';
import { namedCgroup, randomCgroup, type Tasks } from './tasks.ts';

const ID_LENGTH = 36;
/** What Nomad itself mounts in a task's directory. Anything else there is a volume. */
const SCAFFOLDING = /^\/[^/]+\/(secrets|private|alloc|alloc\/logs|(dev|proc|sys)(\/.*)?)$/s;

export type Owned = readonly [id: string, resource: Resource];

export interface AllocationMount extends Mount {
  /** Nomad keeps it until it deletes the directory. */
  readonly scaffolding: boolean;
}

export const isScaffolding = (resource: Resource): boolean =>
  'scaffolding' in resource && resource.scaffolding === true;

const mountedIn = (id: string): Use => ({ is: 'directory', owner: id });

/** Mounts under `<alloc_dir>/<ID>`, and from Nomad 1.8 under `alloc_mounts/<ID>-<task>` beside the data directory. */
export function ownedMounts(mounts: readonly Mount[], { allocDir, dataDir }: ClientDirs): Owned[] {
  const places = [
    { root: `${allocDir}/`, separator: '/' },
    { root: `${posix.join(dataDir, '..', 'alloc_mounts')}/`, separator: '-' },
  ];
  return mounts.flatMap((mount): Owned[] => {
    const place = places.find(({ root }) => mount.id.startsWith(root));
    const below = mount.id.slice(place?.root.length);
    const [id, rest] = [below.slice(0, ID_LENGTH), below.slice(ID_LENGTH)];
    if (!place || !isUuid(id) || !(rest === '' || rest.startsWith(place.separator))) return [];
    const scaffolding = place.separator === '-' || mount.type === 'tmpfs' || SCAFFOLDING.test(rest);
    const owned: AllocationMount = { ...mount, scaffolding, uses: [mountedIn(id)] };
    return [[id, owned]];
  });
}

/** An owner that cannot be read may be the successor that is waiting for this directory's data. */
export const ownedDirectories = (directories: readonly Directory[]): Owned[] =>
  directories
    .filter(({ name }) => isUuid(name))
    .map((directory) => [directory.name, { ...directory, vetoedBy: [mountedIn(directory.name), ANYTHING] }]);

/** Gives the cgroups of allocations, and under a made-up ID those that are empty and name nobody. */
export function sortCgroups(cgroups: readonly Cgroup[], tasks: Tasks): { owned: Owned[]; unused: Owned[] } {
  const sorted = { owned: [] as Owned[], unused: [] as Owned[] };
  for (const cgroup of cgroups) {
    const name = randomCgroup(cgroup.path);
    const owner = name === undefined ? namedCgroup(cgroup.path) : tasks.cgroups.get(name);
    if (owner) sorted.owned.push([owner.id, cgroup]);
    else if (name !== undefined && !tasks.occupied.has(name)) sorted.unused.push([`cgroup-${name}`, cgroup]);
  }
  return sorted;
}
