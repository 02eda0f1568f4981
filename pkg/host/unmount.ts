import type { Host } from './host.ts';
import { isWithin, type MountEntry, readMountTable } from './mounts.ts';

export const mountsWithin = (path: string): MountEntry[] =>
  readMountTable().filter(({ point }) => isWithin(point, path));

/**
 * Safety rule 7: plain unmounts of everything at or below a path, deepest first. Never lazy, never forced, and from a
 * child process, which is all that a dead file system can hang.
 */
export async function unmountTree(host: Host, path: string, signal: AbortSignal): Promise<void> {
  const run = (program: string, { point, namespace }: MountEntry, ...flags: string[]): Promise<string> =>
    host.in(namespace).run(program, ['--no-canonicalize', '--internal-only', ...flags, '--', point], { signal });

  let mounts = mountsWithin(path);
  // A recursive bind shares its mounts with the original: unmounting a task's dev/pts would unmount the host's.
  for (const mount of mounts.filter((outer) => mounts.some((inner) => inner.point.startsWith(`${outer.point}/`)))) {
    await run('mount', mount, '--make-private');
  }
  while (mounts.length > 0) {
    const deepest = mounts.reduce((a, b) => (b.point.length >= a.point.length ? b : a));
    await run('umount', deepest);
    const left = mountsWithin(path);
    if (left.length >= mounts.length) throw new Error(`${deepest.point} is still mounted after its unmount`);
    mounts = left;
  }
}
