import { subdirectories } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { removeTree } from '../../host/remove-tree.ts';
import type { Collector } from '../../model/collector.ts';
import type { Directory } from '../../model/kinds/storage.ts';
import { eachOf } from '../batch.ts';

/** The real directories in a configured root. */
export function directoryCollector(host: Host, root: string): Collector<Directory> {
  return {
    name: root,
    kinds: ['directory'],
    list: () =>
      subdirectories(host.at(root)).map((name) => ({
        kind: 'directory',
        id: `${root}/${name}`,
        detail: 'with all its contents',
        step: 'directory',
        name,
      })),
    remove: (batch, { signal }) => eachOf(batch, signal, ({ id }) => removeTree(host, id, signal)),
  };
}
