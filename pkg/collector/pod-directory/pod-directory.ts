import { posix } from 'node:path';
import { subdirectories } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { mountTable } from '../../host/mounts.ts';
import { removeTree } from '../../host/remove-tree.ts';
import type { Collector, ReadContext } from '../../model/collector.ts';
import { memoize } from '../../model/group.ts';
import type { PodDirectory } from '../../model/kinds/storage.ts';
import { isUuid } from '../../model/owner.ts';
import { eachOf } from '../batch.ts';
import { type Contents, contentsOf } from './contents.ts';

export interface ListedDirectory extends PodDirectory {
  /** Reads it now. That costs too much to do for every pod. */
  readonly contents: () => Contents;
}

/** The directories of the pods that came from an API server. */
export function podDirectoryCollector(
  host: Host,
  rootIn: (context: ReadContext) => string,
): Collector<ListedDirectory> {
  return {
    name: "the pods' directories",
    kinds: ['pod-directory'],
    list(context) {
      const [pods, mounts] = [`${rootIn(context)}/pods`, mountTable(context)];
      const contentsAt = memoize((id: string): Contents => {
        const points = new Set(mounts.map(({ point }) => point));
        return contentsOf(host.at(id), (below) => points.has(posix.join(id, below)));
      });
      return subdirectories(host.at(pods))
        .filter(isUuid)
        .map((uid) => ({
          kind: 'pod-directory',
          id: `${pods}/${uid}`,
          detail: "with the kubelet's own files",
          step: 'directory',
          uid,
          contents: () => contentsAt(`${pods}/${uid}`),
        }));
    },
    remove: (batch, { signal }) =>
      eachOf(batch, signal, ({ id, files }) => removeTree(host, id, signal, new Set(files))),
  };
}
