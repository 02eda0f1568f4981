// The node's mounts: those of PID 1, and those that the kubelet and its runtime have in a namespace of their own.
import { readlinkSync } from 'node:fs';
import { posix } from 'node:path';
import type { ReadContext } from '../model/collector.ts';
import { groupBy } from '../model/group.ts';
import { messageOf } from '../model/verdict.ts';
import { runCommandNow } from './command.ts';
import { readText, unlessAbsent } from './files.ts';
import { KUBENS, localHost } from './host.ts';
import { type MountEntry, parseMountTable, type PrivateNamespace } from './mountinfo.ts';

export type { MountEntry };

export const isWithin = (path: string, tree: string): boolean => path === tree || path.startsWith(`${tree}/`);

/** Returns a lookup of the topmost mount that holds a path. */
export function holderIn(mounts: readonly MountEntry[]): (path: string) => MountEntry | undefined {
  const topmost = new Map(mounts.map((mount) => [mount.point, mount]));
  const holder = (path: string): MountEntry | undefined =>
    topmost.get(path) ?? (path === posix.dirname(path) ? undefined : holder(posix.dirname(path)));
  return holder;
}

/** Adds the mounts of another namespace that are not copies of known ones, as if they were mounted on those. */
export function withMountsOf(
  known: readonly MountEntry[],
  namespace: PrivateNamespace,
  mounts: readonly MountEntry[],
): MountEntry[] {
  const keyOf = ({ device, root, point }: MountEntry): string => `${device}\0${root}\0${point}`;
  const originals = groupBy(known, (mount) => [keyOf(mount)]);
  const own = mounts
    .filter(({ point }) => point.startsWith(`${namespace.below ?? ''}/`))
    .filter((mount) => !originals.get(keyOf(mount))?.pop());
  const [ids, holder] = [new Set(own.map(({ id }) => id)), holderIn(known)];
  const parentOf = ({ parent, point }: MountEntry): number =>
    ids.has(parent) ? parent : (holder(point)?.id ?? parent);
  return [...known, ...own.map((mount) => ({ ...mount, parent: parentOf(mount), namespace }))];
}

/** Undefined when the process that showed the namespace has ended, and with it a container's namespace. */
function textOf(namespace: PrivateNamespace): string | undefined {
  const { inode, procDir, below } = namespace;
  if (!procDir) return runCommandNow('cat', localHost().in(namespace).commandFor('cat', ['/proc/self/mountinfo']));
  const isInside = (): boolean => unlessAbsent(() => readlinkSync(`${procDir}/ns/mnt`)) === inode;
  try {
    const text = readText(`${procDir}/mountinfo`);
    if (isInside()) return text;
  } catch (error) {
    if (isInside()) throw error;
  }
  if (below === undefined) throw new Error('the process that showed it has ended');
  return undefined;
}

function mountsIn(namespace: PrivateNamespace): MountEntry[] {
  try {
    return parseMountTable(textOf(namespace) ?? '');
  } catch (error) {
    const message = `cannot read the kubelet's mount namespace ${namespace.inode}: ${messageOf(error)}`;
    throw new Error(message, { cause: error });
  }
}

// A process serves one host, so these are not kept for each `Host`.
let findNamespaces: (context: ReadContext) => readonly PrivateNamespace[] = () => [];
let lastFound: readonly PrivateNamespace[] = [];

/** From now on, each observation also reads the namespaces that `find` gives, and so do the steps that follow it. */
export function alsoReadMountsOf(find: typeof findNamespaces): void {
  findNamespaces = find;
}

export const readHostsMounts = (): MountEntry[] => parseMountTable(readText('/proc/1/mountinfo'));

/** Safety rule 4. kubens keeps its namespace, and every mount in it, also while no process is in it. */
export function readMountTable(): MountEntry[] {
  const hosts = readHostsMounts();
  const pinned = hosts.findLast(({ point, root }) => point === KUBENS && root.startsWith('mnt:'));
  const namespaces = pinned && !lastFound.some(({ inode }) => inode === pinned.root) ? [{ inode: pinned.root }] : [];
  return [...namespaces, ...lastFound].reduce((known, one) => withMountsOf(known, one, mountsIn(one)), hosts);
}

function observeMounts(context: ReadContext): MountEntry[] {
  lastFound = findNamespaces(context);
  return readMountTable();
}

export const mountTable = (context: ReadContext): MountEntry[] => context.once(observeMounts);
