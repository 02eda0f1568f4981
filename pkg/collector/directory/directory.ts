import { subdirectories } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { removeTree } from '../../host/remove-tree.ts';
import type { Collector, ReadContext } from '../../model/collector.ts';
import type { Directory } from '../../model/kinds/storage.ts';
import { eachOf } from '../batch.ts';

/** The real directories in the configured roots. */
export function directoryCollector(
  host: Host,
  rootsIn: (context: ReadContext) => readonly string[],
): Collector<Directory> {
  return {
    name: 'the directories',
    kinds: ['directory'],
    list: (context) =>
      rootsIn(context).flatMap((root) =>
        subdirectories(host.at(root)).map((name) => ({
          kind: 'directory',
          id: `${root}/${name}`,
          detail: 'with all its contents',
          step: 'directory',
          name,
        })),
      ),
    remove: (batch, { signal }) => eachOf(batch, signal, ({ id }) => removeTree(host, id, signal)),
  };
}
