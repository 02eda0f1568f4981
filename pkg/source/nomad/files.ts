import { copyWith } from '../../model/group.ts';
import type { Cgroup, Directory, Mount } from '../../model/kinds/storage.ts';
import { isUuid, UUID } from '../../model/owner.ts';
import type { Resource } from '../../model/resource.ts';
import { ANYTHING, type Use } from '../../model/use.ts';
import type { Layout } from './layout.ts';
import { namedCgroup, randomCgroup, type Tasks } from './tasks.ts';

const IN_ALLOC_DIR = new RegExp(`^/(${UUID})(/.*)?$`, 's');
const IN_MOUNTS_DIR = new RegExp(`^/(${UUID})-[^/]+(/.*)?$`, 's');
/** What Nomad itself mounts in a task's directory. Anything else there is a volume. */
const SCAFFOLDING = /^\/[^/]+\/(secrets|private|alloc|alloc\/logs|(dev|proc|sys)(\/.*)?)$/s;

export type Owned = readonly [id: string, resource: Resource];

export interface AllocationMount extends Mount {
  /** Nomad keeps it until it deletes the directory. */
  readonly scaffolding: boolean;
  readonly inMountsDir: boolean;
}

export const isScaffolding = (resource: Resource): boolean =>
  'scaffolding' in resource && resource.scaffolding === true;

const mountedIn = (id: string): Use => ({ is: 'directory', owner: id });

/** Mounts under `<alloc_dir>/<ID>`, and from Nomad 1.8 under `<alloc_mounts_dir>/<ID>-<task>`. */
export function ownedMounts(mounts: readonly Mount[], { allocDirs, mountsDirs }: Layout): Owned[] {
  const places = [
    ...allocDirs.map((root) => ({ root, below: IN_ALLOC_DIR, inMountsDir: false })),
    ...mountsDirs.map((root) => ({ root, below: IN_MOUNTS_DIR, inMountsDir: true })),
  ];
  const owned: Owned[] = [];
  for (const mount of mounts) {
    for (const { root, below, inMountsDir } of places) {
      const [, id, rest = ''] = (mount.id.startsWith(root) && below.exec(mount.id.slice(root.length))) || [];
      if (!id) continue;
      const scaffolding = inMountsDir || mount.type === 'tmpfs' || SCAFFOLDING.test(rest);
      const removesPoint = inMountsDir && rest === '';
      const one: AllocationMount = copyWith(mount, { scaffolding, inMountsDir, removesPoint, uses: [mountedIn(id)] });
      owned.push([id, one]);
    }
  }
  return owned;
}

/** Safety rule 2. All clients of a host share the cgroups, and those with neighbouring data directories share `alloc_mounts`. */
export const provesClient = (resource: Resource): boolean =>
  resource.kind !== 'cgroup' && !('inMountsDir' in resource && resource.inMountsDir === true);

/** An owner that cannot be read may be the successor that is waiting for this directory's data. */
export const ownedDirectories = (directories: readonly Directory[]): Owned[] =>
  directories
    .filter(({ name }) => isUuid(name))
    .map((directory) => [directory.name, copyWith(directory, { vetoedBy: [mountedIn(directory.name), ANYTHING] })]);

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
