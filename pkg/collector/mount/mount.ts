import type { Host } from '../../host/host.ts';
import { mountTable } from '../../host/mounts.ts';
import { unmountTree } from '../../host/unmount.ts';
import type { Collector } from '../../model/collector.ts';
import { groupBy } from '../../model/group.ts';
import type { Mount } from '../../model/kinds/storage.ts';
import { eachOf } from '../batch.ts';

/** Lists mounts from the mount table alone: no mounted path is touched, and no secret read. */
export function mountCollector(host: Host): Collector<Mount> {
  return {
    name: 'the mount table',
    kinds: ['mount'],
    list: (context) =>
      [...groupBy(mountTable(context), ({ point }) => [point])].map(([id, shows]) => {
        const type = shows.at(-1)?.type ?? '';
        return { kind: 'mount', id, detail: type, step: 'mount', type, shows };
      }),

    // Each outermost mount takes those below it along, so a failure leaves the mounts above it in place.
    remove(batch, { signal }) {
      const points = new Set(batch.map(({ id }) => id));
      const outermost = (point: string): string => {
        const names = point.split('/');
        return names.map((_, i) => names.slice(0, i + 1).join('/')).find((above) => points.has(above)) ?? point;
      };
      const trees = [...new Set([...points].map(outermost))];
      const results = eachOf(trees, signal, async (tree) => {
        await unmountTree(host, tree, signal);
        if (batch.some(({ id, removesPoint }) => id === tree && removesPoint)) {
          await host.run('rmdir', ['--ignore-fail-on-non-empty', '--', tree], { signal });
        }
      });
      const resultOf = new Map(trees.map((tree, i) => [tree, results[i]]));
      return batch.map(async ({ id }) => resultOf.get(outermost(id)));
    },
  };
}
