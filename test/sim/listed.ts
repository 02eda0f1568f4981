import { guardOf } from '../../pkg/collector/batch.ts';
import type { Collector } from '../../pkg/model/collector.ts';
import { type Resource, vetoesOf } from '../../pkg/model/resource.ts';
import type { Program } from './program.ts';

export const ALLOC_DIR = '/opt/nomad/data/alloc';
/** The client's `data_dir` is a symlink, and Docker reports it as it was written. */
export const CONFIGURED_ALLOC_DIR = '/var/lib/nomad/alloc';
export const MOUNTS_DIR = '/var/lib/alloc_mounts';

/** A listed resource, with what removing or signalling it does to the model. */
export type Listed<R> = R & { erase(): void; send?(signal: string | undefined, timeoutMs: number): void };

export function collectorOf<R extends Resource>(
  program: Program,
  kind: string,
  list: () => Listed<R>[],
): Collector<Listed<R>> {
  return {
    name: kind,
    kinds: kind === 'process' ? [kind, 'idle-helper'] : [kind],
    list: () => program.read(kind, list),
    remove(batch, removal) {
      const erase = (some: readonly Listed<R>[], signal: AbortSignal) =>
        some.map((one) => program.effect(`remove ${one.step}`, signal, () => one.erase()));
      const addressesOf = (one: Resource) => vetoesOf(one).flatMap((use) => (use.is === 'address' ? use.address : []));
      const guarded = batch.filter((one) => addressesOf(one).length > 0);
      const results = guardOf(removal)(guarded, addressesOf, erase);
      return batch.map((one) => results[guarded.indexOf(one)] ?? erase([one], removal.signal)[0]);
    },
    kill: (one, name, signal, timeoutMs) => program.effect('signal', signal, () => one.send?.(name, timeoutMs)),
  };
}

export const processFacts = (pid: number, started: number, executable: string) =>
  ({ pid, started, executable, parent: 1, procDir: '', netns: 'net:[1]', cgroups: [], outputs: [] }) as const;
