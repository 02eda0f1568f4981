import { constants, readFileSync } from 'node:fs';
import { type FileHandle, open, readdir, rmdir, unlink } from 'node:fs/promises';
import { posix } from 'node:path';
import { codeOf } from './files.ts';
import type { Host } from './host.ts';
import { mountsWithin } from './unmount.ts';

const DIRECTORY = constants.O_RDONLY | constants.O_DIRECTORY;

/** Node has no openat(2). A path through our own descriptor does the same: no rename above it can redirect it. */
const inside = ({ fd }: FileHandle, name: Buffer): Buffer => Buffer.concat([Buffer.from(`/proc/self/fd/${fd}/`), name]);

function mountOf({ fd }: FileHandle): string {
  const id = /^mnt_id:\s*(\d+)/m.exec(readFileSync(`/proc/self/fdinfo/${fd}`, 'utf8'))?.[1];
  if (!id) throw new Error('the kernel does not report which mount a directory is on');
  return id;
}

/** False for a directory. */
async function unlinkFile(entry: Buffer): Promise<boolean> {
  try {
    await unlink(entry);
  } catch (error) {
    if (codeOf(error) === 'EISDIR') return false;
    if (codeOf(error) !== 'ENOENT') throw error;
  }
  return true;
}

/**
 * Safety rule 7: deletes a directory without following a link or entering a mount, also while its entries change.
 * Files are only ever unlinked, because those of a chroot are hard links to the host's own.
 * @param path its parent is a configured root
 * @param only the files that may be unlinked, by their paths below it. Any other file is an error, and stays.
 */
export async function removeTree(
  host: Host,
  path: string,
  signal: AbortSignal,
  only?: ReadonlySet<string>,
): Promise<void> {
  const [mounted] = mountsWithin(path);
  if (mounted) throw new Error(`${mounted.point} is a mount point, so nothing in ${path} is deleted`);

  const parent = await open(host.at(posix.dirname(path)), DIRECTORY);
  const mount = mountOf(parent);

  const remove = async (directory: FileHandle, name: Buffer, below: string): Promise<void> => {
    signal.throwIfAborted();
    const entry = inside(directory, name);
    if ((only?.has(below) ?? true) && (await unlinkFile(entry))) return;
    const child = await open(entry, DIRECTORY | constants.O_NOFOLLOW).catch((error: unknown) => {
      if (codeOf(error) === 'ENOENT') return undefined;
      throw new Error(`cannot open ${posix.join(path, below)} as a directory: ${codeOf(error) ?? ''}`, {
        cause: error,
      });
    });
    if (!child) return;
    try {
      if (mountOf(child) !== mount) throw new Error(`a mount has appeared under ${path}`);
      for (const inner of await readdir(inside(child, Buffer.alloc(0)), 'buffer'))
        await remove(child, inner, posix.join(below, inner.toString()));
    } finally {
      await child.close();
    }
    await rmdir(entry);
  };

  await remove(parent, Buffer.from(posix.basename(path)), '').finally(() => parent.close());
}
