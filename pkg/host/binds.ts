import { readlinkSync } from 'node:fs';
import { posix } from 'node:path';
import type { Reader } from '../model/collector.ts';
import { groupBy } from '../model/group.ts';
import type { ProcessFacts } from '../model/kinds/runtime.ts';
import { readText, unlessAbsent } from './files.ts';
import { type MountEntry, parseMountTable } from './mountinfo.ts';
import { holderIn, isWithin, mountTable } from './mounts.ts';
import { walkProcesses } from './processes.ts';

/** What other mount namespaces have bound. It shows a container of any runtime, also one that allocgc cannot list. */
export interface Binds {
  /**
   * The processes whose own mount namespace binds this path of the host, or something below it. Another path that shows
   * the same files counts too. A view of a parent directory does not, and neither do the mounts that come with it.
   */
  usersOf(path: string): ProcessFacts[];
}

export interface MountNamespace {
  readonly processes: readonly ProcessFacts[];
  readonly mounts: readonly MountEntry[];
}

/** A directory as `major:minor/path`, which is the same through every mount of its file system. */
const placeIn = ({ device, root, point }: MountEntry, path: string): string =>
  posix.join(device, root.replace(/\/\/deleted$/, ''), posix.relative(point, path)).replace(/\/$/, '');

/** What each mount shows, and the directory that it covers. A namespace's root covers none. */
function placesOf(mounts: readonly MountEntry[]): { device: string; shows: string; covers?: string }[] {
  const byId = new Map(mounts.map((mount) => [mount.id, mount]));
  return mounts.map((mount) => {
    const parent = mount.parent === mount.id ? undefined : byId.get(mount.parent);
    return { device: mount.device, shows: placeIn(mount, mount.point), covers: parent && placeIn(parent, mount.point) };
  });
}

/** Pure, and touches no path. `host` has the kubelet's mounts too, so the kubelet's own namespace is no user of them. */
export function findBinds(host: readonly MountEntry[], namespaces: readonly MountNamespace[]): Binds {
  const coveredOnHost = new Set(placesOf(host).flatMap(({ covers }) => covers ?? []));
  const own = namespaces.flatMap(({ processes, mounts }) =>
    placesOf(mounts)
      .filter(({ covers = '' }) => !coveredOnHost.has(covers))
      .map((places) => ({ ...places, processes })),
  );
  const byDevice = groupBy(own, ({ device }) => [device]);
  const mountOf = holderIn(host);

  return {
    usersOf(path) {
      const mount = mountOf(path);
      if (!mount) throw new Error(`the mount table has no mount that holds ${path}`);
      const candidates = byDevice.get(mount.device);
      if (!candidates) return [];
      const place = placeIn(mount, path);
      // A view keeps its copy of a mount inside the directory, also after the host has unmounted it.
      const binds = candidates.filter(({ shows, covers = '' }) => isWithin(shows, place) && !isWithin(covers, place));
      return [...new Set(binds.flatMap(({ processes }) => processes))];
    },
  };
}

function otherNamespaces(all: readonly ProcessFacts[]): MountNamespace[] {
  const hosts = readlinkSync('/proc/1/ns/mnt');
  const members = groupBy(all, ({ procDir }) => [unlessAbsent(() => readlinkSync(`${procDir}/ns/mnt`)) ?? hosts]);
  members.delete(hosts);
  return [...members.values()].flatMap((processes) => {
    for (const one of processes) {
      const text = mountsOf(one);
      if (text) return [{ processes, mounts: parseMountTable(text) }];
    }
    return [];
  });
}

/** Undefined for a process that has ended. While it is exiting, the kernel answers EINVAL. */
function mountsOf({ procDir }: ProcessFacts): string | undefined {
  try {
    return readText(`${procDir}/mountinfo`);
  } catch (error) {
    if (unlessAbsent(() => readlinkSync(`${procDir}/ns/mnt`)) === undefined) return undefined;
    throw error;
  }
}

/** Lists exactly one item. The other mount tables are read at the first question, so a healthy node never reads them. */
export function bindReader(): Reader<Binds> {
  return {
    name: 'the mounts of other namespaces',
    list(context) {
      const [host, processes] = [mountTable(context), context.once(walkProcesses)];
      let binds: Binds | undefined;
      return [{ usersOf: (path) => (binds ??= findBinds(host, otherNamespaces(processes))).usersOf(path) }];
    },
  };
}
