// Where a CNI configuration tells host-local to keep its leases.
import { readdirSync } from 'node:fs';
import { posix } from 'node:path';
import { readSmallFile, unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { messageOf } from '../../model/verdict.ts';

const MAX_CONFIG_BYTES = 1024 * 1024;
const MAX_DEPTH = 16;
/** As the CNI specification allows it. It can name no other directory. */
const NETWORK_NAME = /^[a-zA-Z0-9][\w.-]*$/;

/** The plugins read the keys of their JSON without regard to case. */
const field = (value: unknown, name: string): unknown =>
  value instanceof Object ? Object.entries(value).findLast(([key]) => key.toLowerCase() === name)?.[1] : undefined;

/** A delegate either has a name of its own, or is given that of the network around it. So each name is tried. */
function poolsBelow(value: unknown, outerNames: readonly string[], depth: number): string[] {
  if (!(value instanceof Object) || depth > MAX_DEPTH) return [];
  const [name, ipam] = [field(value, 'name'), field(value, 'ipam')];
  const names = typeof name === 'string' && NETWORK_NAME.test(name) ? [...outerNames, name] : outerNames;
  // flannel fills in the type.
  const dataDir = (field(ipam, 'type') ?? 'host-local') === 'host-local' && field(ipam, 'datadir');
  const own =
    dataDir && typeof dataDir === 'string' && !dataDir.includes('\0')
      ? names.map((one) => posix.resolve('/', dataDir, one))
      : [];
  return [...own, ...Object.values(value).flatMap((inner) => poolsBelow(inner, names, depth + 1))];
}

/** The directories of the networks that set a `dataDir`, also for nested delegates. */
export const poolsIn = (config: unknown): string[] => [...new Set(poolsBelow(config, [], 0))];

/** As `poolsIn`, for each file of a runtime's CNI directory. */
export function poolsConfiguredIn(host: Host, directory: string, note: (text: string) => void): string[] {
  const names = unlessAbsent(() => readdirSync(host.at(host.resolve(directory)))) ?? [];
  return names
    .filter((name) => /\.(conf|conflist|json)$/.test(name))
    .flatMap((name) => {
      const path = `${directory}/${name}`;
      try {
        const text = unlessAbsent(() => readSmallFile(host.at(host.resolve(path)), MAX_CONFIG_BYTES));
        if (text === null) throw new Error('it is not a regular file of at most 1 MiB');
        return text === undefined ? [] : poolsIn(JSON.parse(text.replace(/^\uFEFF/, '')));
      } catch (error) {
        note(`cannot look for a lease directory in the CNI config ${path}: ${messageOf(error)}`);
        return [];
      }
    });
}
