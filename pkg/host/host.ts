import { existsSync, lstatSync, readlinkSync } from 'node:fs';
import { posix } from 'node:path';
import { type CommandOptions, runCommand, searchPath } from './command.ts';
import { unlessAbsent } from './files.ts';
import { sharesWithInit } from './processes.ts';

const MAX_LINKS = 40;

/** The host's files and tools, also from a container that shares its PID namespace. All paths are the host's. */
export interface Host {
  /** Where this process finds a path that holds no symlink. */
  at(path: string): string;
  /** Follows symlinks against the host's root. What does not exist is kept as written. */
  resolve(path: string): string;
  /** The file that a program's name leads to. */
  find(program: string): string | undefined;
  run(program: string, args: readonly string[], options?: CommandOptions): Promise<string>;
}

/** Safety rule 4: outside PID 1's mount namespace, use its root and its tools, and so its xtables lock. */
export function localHost(): Host {
  const outside = sharesWithInit('mnt') === false;
  return outside ? hostAt('/proc/1/root', ['nsenter', '--target', '1', '--mount', '--']) : hostAt('');
}

export function hostAt(root: string, enter?: readonly [string, ...string[]]): Host {
  const at = (path: string): string => root + path;

  const resolve = (path: string): string => {
    const pending = path.split('/');
    let resolved = '/';
    let links = 0;
    for (let name = pending.shift(); name !== undefined; name = pending.shift()) {
      const next = posix.join(resolved, name);
      if (next === '/' || !unlessAbsent(() => lstatSync(at(next)))?.isSymbolicLink()) {
        resolved = next;
        continue;
      }
      if (++links > MAX_LINKS) throw new Error(`${path} has a loop of symbolic links`);
      const target = readlinkSync(at(next));
      if (target.startsWith('/')) resolved = '/';
      pending.unshift(...target.split('/'));
    }
    return resolved;
  };

  return {
    at,
    resolve,
    find: (program) =>
      searchPath()
        .map((directory) => `${directory}/${program}`)
        .filter((path) => root !== '' || existsSync(path))
        .map(resolve)
        .find((path) => existsSync(at(path))),
    run: (program, args, options = {}) =>
      runCommand(program, enter ? [...enter, program, ...args] : [program, ...args], options),
  };
}
