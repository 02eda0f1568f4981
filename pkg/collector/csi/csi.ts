import { type Dirent, lstatSync, readdirSync, unlinkSync } from 'node:fs';
import { posix } from 'node:path';
import { readSmallFile, unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { isWithin, mountTable } from '../../host/mounts.ts';
import { mountsWithin, unmountTree } from '../../host/unmount.ts';
import type { Collector, ReadContext, Removal } from '../../model/collector.ts';
import type { PluginCall, VolumePath } from '../../model/kinds/storage.ts';
import { eachOf } from '../batch.ts';
import { unlinkPlaceholders, unmap } from './block-map.ts';
import { watchForNewcomers } from './newcomers.ts';
import { callPlugin, isListening } from './plugin.ts';

const MAX_RECORD_BYTES = 64 * 1024;

/** What a scheduler's layout may read. No link is followed. Never list a volume's mount point: that may hang. */
export interface Tree {
  /** Directories and mount points by name, and all else. */
  entries(path: string): { readonly folders: readonly string[]; readonly files: readonly string[] };
  /** A small regular file's text. */
  read(path: string): string | undefined;
  /** When a file or a directory was last written, in milliseconds since 1970. */
  writtenAt(path: string): number | undefined;
  isMountPoint(path: string): boolean;
  /** At the path or below it. */
  hasMount(path: string): boolean;
  note(text: string): void;
}

export interface CsiCollector<P extends VolumePath> extends Collector<P> {
  /** Whether a plugin accepts connections on this socket. */
  answers(socket: string): Promise<boolean>;
}

/** @param homesIn the directories in which each workload gets a directory of its own */
export function csiCollector<P extends VolumePath>(
  host: Host,
  layout: (tree: Tree, context: ReadContext) => P[],
  homesIn: (context: ReadContext) => readonly string[],
): CsiCollector<P> {
  /** A plugin may take only the topmost of several stale mounts, so it is called for as long as that helps. */
  const tell = async (volume: P, call: PluginCall, check: () => void): Promise<void> => {
    const before = mountsWithin(volume.id).length;
    await callPlugin(volume.step, { ...call, socket: host.at(call.socket) }, before > 0, check);
    const left = mountsWithin(volume.id).length;
    if (left > 0 && left < before) await tell(volume, call, check);
  };

  const release = async (volume: P, { signal, postpone }: Removal): Promise<void> => {
    const { id, mounted, floor, record, keepsRecord, call, map, folders = [] } = volume;
    const check = (): void => {
      signal.throwIfAborted();
      if (volume.hasNewcomer?.()) postpone('a new workload may be staging this volume');
    };
    check();
    if (map) await unmap(host, map.point, signal);
    if (call) await tell(volume, call, check);
    else if (mounted) await unmountTree(host, id, signal);
    if (mountsWithin(id).length > 0) throw new Error(`${id} is still mounted`);
    if (map) await unlinkPlaceholders(host, [map.link, map.point, id], signal);
    if (keepsRecord) return;
    check();
    if (record !== undefined) unlessAbsent(() => unlinkSync(host.at(record)));

    // Safety rule 7: rmdir and nothing else, so whatever was written there without a mount stays.
    const above: string[] = [];
    for (let path = id; path !== floor; path = posix.dirname(path)) above.push(path);
    const directories = [...above, ...folders].filter((path) =>
      unlessAbsent(() => readdirSync(host.at(posix.dirname(path))))?.includes(posix.basename(path)),
    );
    if (directories.length > 0)
      await host.run('rmdir', ['--ignore-fail-on-non-empty', '--', ...directories], { signal });
  };

  return {
    name: 'CSI mounts',
    kinds: ['csi-mount'],
    answers: (socket) => isListening(host.at(socket)),

    list(context) {
      const points = new Set(mountTable(context).map(({ point }) => point));
      const tree: Tree = {
        entries(path) {
          const all = unlessAbsent(() => readdirSync(host.at(path), { withFileTypes: true })) ?? [];
          const isFolder = (entry: Dirent): boolean => entry.isDirectory() || points.has(`${path}/${entry.name}`);
          const namesOf = (folder: boolean): string[] =>
            all.filter((entry) => isFolder(entry) === folder).map(({ name }) => name);
          return { folders: namesOf(true), files: namesOf(false) };
        },
        read: (path) => unlessAbsent(() => readSmallFile(host.at(path), MAX_RECORD_BYTES)) ?? undefined,
        writtenAt: (path) => unlessAbsent(() => lstatSync(host.at(path)).mtimeMs),
        isMountPoint: (path) => points.has(path),
        hasMount: (path) => points.has(path) || [...points].some((point) => isWithin(point, path)),
        note: (text) => context.note(text),
      };
      return watchForNewcomers(host, homesIn(context), layout(tree, context));
    },

    // Calls that hang must not block the others, so every path that may hang gets its own concurrency slot.
    remove(batch, removal) {
      const empty = batch.filter(({ mounted, call }) => !mounted && !call);
      const results = eachOf(empty, removal.signal, (path) => release(path, removal));
      return batch.map((path) => results[empty.indexOf(path)] ?? release(path, removal));
    },
  };
}
