import { rmdirSync } from 'node:fs';
import { subdirectories, unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { mountTable } from '../../host/mounts.ts';
import type { Collector } from '../../model/collector.ts';
import type { Cgroup } from '../../model/kinds/storage.ts';
import { eachOf } from '../batch.ts';

/** @param parents the cgroups whose children are listed, in every hierarchy, v1 and v2 */
export function cgroupCollector(host: Host, parents: readonly string[]): Collector<Cgroup> {
  // The kernel refuses to remove a cgroup that has a process in it.
  const removeEmpty = (directory: string): void => {
    for (const name of subdirectories(directory)) removeEmpty(`${directory}/${name}`);
    unlessAbsent(() => rmdirSync(directory));
  };

  return {
    name: 'cgroups',
    kinds: ['cgroup'],
    list(context) {
      const hierarchies = mountTable(context).filter(
        ({ type, point }) => /^cgroup2?$/.test(type) && point.startsWith('/sys/'),
      );
      return [...new Set(hierarchies.map(({ point }) => point))].flatMap((point) =>
        parents.flatMap((parent) =>
          subdirectories(host.at(point + parent)).map((name) => ({
            kind: 'cgroup',
            id: `${point}${parent}/${name}`,
            detail: name,
            step: 'cgroup',
            path: `${parent}/${name}`,
          })),
        ),
      );
    },
    remove: (batch, { signal }) => eachOf(batch, signal, ({ id }) => removeEmpty(host.at(id))),
  };
}
