// The kubelet's part of a raw block volume. Nothing here opens the device or writes to it.
import { lstatSync } from 'node:fs';
import { posix } from 'node:path';
import { loopsOf } from '../../host/block-devices.ts';
import { unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { mountsWithin, unmountTree } from '../../host/unmount.ts';

/** The kubelet holds the device open with a loop device, which also keeps the mount busy. */
export async function unmap(host: Host, point: string, signal: AbortSignal): Promise<void> {
  for (const loop of loopsOf(point)) {
    // Its number can pass to another user at any moment.
    if (loopsOf(point).includes(loop)) await host.run('losetup', ['--detach', loop], { signal });
  }
  await unmountTree(host, point, signal);
}

/** Safety rule 7: only a symlink, or an empty file that a device was mounted on. */
export async function unlinkPlaceholders(host: Host, paths: readonly string[], signal: AbortSignal): Promise<void> {
  const present = paths.filter((path) => {
    if (mountsWithin(path).length > 0) throw new Error(`${path} is still mounted`);
    if (host.resolve(posix.dirname(path)) !== posix.dirname(path)) throw new Error(`${path} lies behind a symlink`);
    const stat = unlessAbsent(() => lstatSync(host.at(path)));
    if (stat?.isFile() && stat.size > 0) throw new Error(`${path} should be empty, but has data in it`);
    return stat && !stat.isDirectory();
  });
  if (present.length > 0) await host.run('rm', ['--force', '--', ...present], { signal });
}
