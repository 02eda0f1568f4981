import { existsSync, lstatSync, readlinkSync, statfsSync } from 'node:fs';
import { posix } from 'node:path';
import { type Command, type CommandOptions, runCommand, searchPath } from './command.ts';
import { unlessAbsent } from './files.ts';
import type { PrivateNamespace } from './mountinfo.ts';
import { ownToolElsewhere } from './own-tools.ts';
import { sharesWithInit } from './processes.ts';

const MAX_LINKS = 40;
/** Where OpenShift's kubens.service keeps the mount namespace of the kubelet and CRI-O. */
export const KUBENS = '/run/kubens/mnt';
/** Making an error takes longer than the call. */
const NO_ERROR = { throwIfNoEntry: false } as const;
const NSFS = 0x6e736673;

/** The host's files and tools, also from a container that shares its PID namespace. All paths are the host's. */
export interface Host {
  /** Where this process finds a path that holds no symlink. */
  at(path: string): string;
  /** Follows symlinks against the host's root. What does not exist is kept as written. */
  resolve(path: string): string;
  /** The file that a program's name leads to. */
  find(program: string): string | undefined;
  /** Runs the host's program. Where a container's host lacks it, a tool of the image runs in its place. */
  run(program: string, args: readonly string[], options?: CommandOptions): Promise<string>;
  /** What `run` starts. */
  commandFor(program: string, args: readonly string[]): Command;
  /** The same host, whose programs run in that namespace. */
  in(namespace: PrivateNamespace | undefined): Host;
}

/** Safety rule 4: outside PID 1's mount namespace, use its root and its tools, and so its xtables lock. */
export function localHost(): Host {
  const outside = sharesWithInit('mnt') === false;
  return outside ? hostAt('/proc/1/root', ['nsenter', '--target', '1', '--mount', '--']) : hostAt('');
}

/** Whether the host has a program, or the image has one that runs in its place. */
export const canRun = (host: Host, program: string): boolean =>
  host.find(program) !== undefined || host.commandFor(program, []).at(-1) !== program;

export function hostAt(root: string, enter?: Command): Host {
  const at = (path: string): string => root + path;

  const resolve = (path: string): string => {
    const pending = path.split('/');
    let resolved = '/';
    let links = 0;
    for (let name = pending.shift(); name !== undefined; name = pending.shift()) {
      if (name === '' || name === '.') continue;
      const next = name === '..' ? posix.dirname(resolved) : `${resolved === '/' ? '' : resolved}/${name}`;
      if (next === '/' || !unlessAbsent(() => lstatSync(at(next), NO_ERROR))?.isSymbolicLink()) {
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

  const find = (program: string): string | undefined => {
    const paths = searchPath().map((directory) => `${directory}/${program}`);
    // Under another root, the kernel would follow a link from ours.
    const found = paths.find((path) => existsSync(root === '' ? path : at(resolve(path))));
    return found && resolve(found);
  };

  const entering = (file: string): Command => ['nsenter', `--mount=${file}`, '--'];

  const commandFor = (program: string, args: readonly string[]): Command => {
    // Safety rule 7: the kernel refuses to delete a mount point only in a namespace that has the mount.
    const isGuarded = /^rm(dir)?$/.test(program) && unlessAbsent(() => statfsSync(at(KUBENS)).type) === NSFS;
    const prefix = isGuarded ? entering(at(KUBENS)) : enter;
    if (!prefix) return [program, ...args];
    return [...prefix, ...((find(program) ? undefined : ownToolElsewhere(program)) ?? [program]), ...args];
  };

  const host: Host = {
    at,
    resolve,
    find,
    commandFor,
    run: async (program, args, options = {}) => runCommand(program, commandFor(program, args), options),
    in(namespace) {
      if (!namespace) return host;
      const { procDir } = namespace;
      return procDir ? hostAt(`${procDir}/root`, entering(`${procDir}/ns/mnt`)) : hostAt(root, entering(at(KUBENS)));
    },
  };
  return host;
}
