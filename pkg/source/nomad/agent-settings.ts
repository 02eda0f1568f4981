// The directories that a Nomad agent is told to use, by its configuration files and its arguments.
import { readdirSync, statSync } from 'node:fs';
import { posix } from 'node:path';
import { readSmallFile } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { messageOf } from '../../model/verdict.ts';
import { stringsOf } from './hcl.ts';

const MAX_FILE_BYTES = 4 * 1024 * 1024;

const SETTINGS = [
  { name: 'dataDir', key: 'data_dir', flag: 'data-dir' },
  { name: 'stateDir', key: 'client.state_dir', flag: 'state-dir' },
  { name: 'allocDir', key: 'client.alloc_dir', flag: 'alloc-dir' },
  { name: 'mountsDir', key: 'client.alloc_mounts_dir', flag: 'alloc-mounts-dir' },
] as const;

const PODMAN_SOCKET = /^plugin\.[^.]*podman[^.]*\.config\.(socket\.)?socket_path$/;

type Setting = (typeof SETTINGS)[number];

/** Each as it was written. One that is not set has no key, so that a spread merges them as Nomad does. */
export type AgentSettings = { readonly [Name in Setting['name']]?: string } & {
  readonly podmanSockets?: readonly string[];
};

/** Nomad ignores an empty value, and does not start with a relative one. */
const settingsBy = (valueOf: (setting: Setting) => string | undefined): AgentSettings =>
  Object.fromEntries(
    SETTINGS.flatMap((setting) => {
      const value = valueOf(setting);
      return value?.startsWith('/') ? [[setting.name, value]] : [];
    }),
  );

export const merged = (all: readonly AgentSettings[]): AgentSettings =>
  all.reduce((earlier, later) => ({ ...earlier, ...later }), {});

/** Every value of a flag, in each of the ways that Go accepts. */
const valuesOf = (args: readonly string[], flag: string): string[] =>
  args.flatMap((arg, i) => {
    const [, name, value] = /^--?([^=]+)(?:=(.*))?$/s.exec(arg) ?? [];
    return name === flag ? (value ?? args[i + 1] ?? []) : [];
  });

export const isDevMode = (args: readonly string[]): boolean =>
  args.some((arg) => /^--?dev(-connect|-consul|-vault)?(=(1|t|true))?$/i.test(arg));

export const configPathsOf = (args: readonly string[]): string[] => valuesOf(args, 'config');

export const settingsOfFlags = (args: readonly string[]): AgentSettings =>
  settingsBy(({ flag }) => valuesOf(args, flag).at(-1));

function explained<T>(path: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw new Error(`cannot read Nomad's configuration ${path}: ${messageOf(error)}`, { cause: error });
  }
}

/** What `-config` reads for this path, one item for each file, in Nomad's order. Throws for what it cannot read. */
export function settingsOfPath(host: Host, path: string): AgentSettings[] {
  const at = (file: string): string => host.at(host.resolve(file));
  const filesIn = (): string[] =>
    readdirSync(at(path), { withFileTypes: true })
      .filter((entry) => !entry.isDirectory() && /^(?!\.#).*\.(hcl|json)$/s.test(entry.name))
      .map(({ name }) => posix.join(path, name))
      .sort();
  return explained(path, () => (statSync(at(path)).isDirectory() ? filesIn() : [path])).map((file) =>
    explained(file, () => {
      const text = readSmallFile(at(file), MAX_FILE_BYTES);
      if (text === null) throw new Error('it is not a regular file of at most 4 MiB');
      const podmanSockets: string[] = [];
      const strings = stringsOf(text, (name, value) => value && PODMAN_SOCKET.test(name) && podmanSockets.push(value));
      return { ...settingsBy(({ key }) => strings.get(key)), ...(podmanSockets.length > 0 && { podmanSockets }) };
    }),
  );
}
