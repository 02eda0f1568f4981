import { existsSync, rmdirSync } from 'node:fs';
import { readText, subdirectories, unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { type MountEntry, mountTable } from '../../host/mounts.ts';
import type { Collector, ReadContext } from '../../model/collector.ts';
import type { Cgroup } from '../../model/kinds/storage.ts';
import { eachOf } from '../batch.ts';

const WHILE_SYSTEMD_RUNS = '/run/systemd/system';

/** Deepest first. */
const treeAt = (directory: string): string[] => [
  ...subdirectories(directory).flatMap((name) => treeAt(`${directory}/${name}`)),
  directory,
];

const hasProcess = (directory: string): boolean => Boolean(unlessAbsent(() => readText(`${directory}/cgroup.procs`)));

/** The hierarchies in which systemd finds the processes of a unit. */
const isSystemds = ({ type, point }: MountEntry): boolean => type === 'cgroup2' || point.endsWith('/systemd');

/** @param parentsIn the cgroups whose children are listed, in every hierarchy, v1 and v2 */
export function cgroupCollector(host: Host, parentsIn: (context: ReadContext) => readonly string[]): Collector<Cgroup> {
  const remove = async ({ id, slice }: Cgroup, signal: AbortSignal): Promise<void> => {
    if (slice && existsSync(host.at(WHILE_SYSTEMD_RUNS))) {
      // systemd would kill it.
      if (treeAt(host.at(id)).some(hasProcess)) throw new Error(`${slice} has a process in it`);
      await host.run('systemctl', ['stop', '--', slice], { signal });
    }
    // The kernel refuses to remove a cgroup that has a process in it.
    for (const directory of treeAt(host.at(id))) unlessAbsent(() => rmdirSync(directory));
  };

  return {
    name: 'cgroups',
    kinds: ['cgroup'],
    list(context) {
      const mounted = mountTable(context).filter(
        ({ type, point }) => /^cgroup2?$/.test(type) && point.startsWith('/sys/'),
      );
      const parents = parentsIn(context);
      return [...new Map(mounted.map((one) => [one.point, one]))].flatMap(([point, hierarchy]) =>
        parents.flatMap((parent) =>
          subdirectories(host.at(point + parent)).map((name) => ({
            kind: 'cgroup',
            id: `${point}${parent}/${name}`,
            detail: name,
            step: 'cgroup',
            path: `${parent}/${name}`,
            slice: isSystemds(hierarchy) && name.endsWith('.slice') ? name : undefined,
          })),
        ),
      );
    },
    remove: (batch, { signal }) => eachOf(batch, signal, (cgroup) => remove(cgroup, signal)),
  };
}
