import { closeSync, constants, fstatSync, openSync, readdirSync, readFileSync } from 'node:fs';

/** Node copies its default options for every call that names the encoding by a bare string. */
const UTF8 = { encoding: 'utf8' } as const;

export const readText = (file: string | number): string => readFileSync(file, UTF8);

export const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException | undefined)?.code;

/** Gives undefined for what does not exist (or no longer does). Every other failure throws, so that it is not taken for absence. */
export function unlessAbsent<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (['ENOENT', 'ESRCH', 'ENOTDIR'].includes(codeOf(error) ?? '')) return undefined;
    throw error;
  }
}

/** Reads a regular file without following a link. Gives null for any other kind of file, or one past `maxBytes`. */
export function readSmallFile(path: string, maxBytes: number): string | null {
  let fd: number;
  try {
    fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  } catch (error) {
    if (['ELOOP', 'ENXIO'].includes(codeOf(error) ?? '')) return null;
    throw error;
  }
  try {
    const stat = fstatSync(fd);
    return stat.isFile() && stat.size <= maxBytes ? readText(fd) : null;
  } finally {
    closeSync(fd);
  }
}

/** Real directories only: a link to a directory is left out. */
export const subdirectories = (path: string): string[] =>
  (unlessAbsent(() => readdirSync(path, { withFileTypes: true })) ?? [])
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => name);
