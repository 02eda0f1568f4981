import type { Cgroup, Directory, Mount } from '../../pkg/model/kinds/storage.ts';
import { volumeUse } from '../../pkg/model/use.ts';
import { type NomadVolumePath, pluginUse } from '../../pkg/source/nomad/csi-layout.ts';
import { scopeOf, strangersMounts } from './exec2.ts';
import { ALLOC_DIR, collectorOf, type Listed } from './listed.ts';
import type { Program } from './program.ts';
import { externalId, type Workload } from './workload.ts';
import type { World } from './world.ts';

const PLUGIN_ROOT = '/opt/nomad/data/client/csi/node/disks';
const USAGE = 'rw-file-system-multi-node-multi-writer';

/** The volumes, mounts, cgroups and directories of the in-memory node. */
export function storageReadersOf(world: World, program: Program) {
  const { node, oracle } = world;
  const pluginAt = (socket: string) =>
    node.workloads.find(({ id, job, running }) => job.plugin && running && socket.includes(id));

  /** The source fills in `call` on a copy, so `erase` reads it from `this`. */
  const volumePath = (
    relative: string,
    volume: string,
    holder: Workload | undefined,
    unmount: (told: boolean) => void,
  ): Listed<NomadVolumePath> => ({
    kind: 'csi-mount',
    id: `${PLUGIN_ROOT}/${relative}`,
    detail: `volume ${volume}`,
    step: holder ? 'unpublish' : 'unstage',
    uses: [pluginUse(), pluginUse('disks'), ...(holder ? [volumeUse(volume)] : [])],
    mounted: true,
    floor: PLUGIN_ROOT,
    plugin: 'disks',
    relative,
    volume,
    holder: holder?.id,
    erase() {
      const { call } = this;
      if (call && !pluginAt(call.socket)) throw new Error('UNAVAILABLE');
      if (call && (call.volumeId !== externalId(volume) || call.path !== `/local/csi/${relative}`)) {
        oracle.fail(`called the plugin with ${JSON.stringify(call)} for ${relative}`);
      }
      unmount(call !== undefined);
    },
  });

  const volumes = () => [
    ...node.workloads
      .filter(({ published }) => published)
      .map((workload) =>
        volumePath(`per-alloc/${workload.id}/${workload.job.volume}/${USAGE}`, workload.job.volume!, workload, (told) =>
          oracle.unpublish(program, workload, told),
        ),
      ),
    ...[...node.staged].map((volume) =>
      volumePath(`staging/${volume}/${USAGE}`, volume, undefined, (told) => oracle.unstage(program, volume, told)),
    ),
  ];

  const mounts = (): Listed<Mount>[] =>
    node.workloads
      .filter(({ hasSecrets }) => hasSecrets)
      .map((workload) => ({
        kind: 'mount',
        id: `${ALLOC_DIR}/${workload.id}/leader/secrets`,
        detail: 'tmpfs',
        step: 'mount',
        type: 'tmpfs',
        erase() {
          if (workload.hasSecrets) oracle.removing(program, workload, 'mount');
          workload.hasSecrets = false;
        },
      }));

  const cgroupOf = (workload: Workload) =>
    workload.job.exec2 ? scopeOf(workload, workload.tasks[0]) : `/nomad/${workload.cgroup}`;

  const cgroups = (): Listed<Cgroup>[] =>
    node.workloads
      .filter(({ cgroup }) => cgroup)
      .map((workload) => ({
        kind: 'cgroup',
        id: `/sys/fs/cgroup${workload.job.exec2 ? '' : '/freezer'}${cgroupOf(workload)}`,
        detail: workload.cgroup!,
        step: 'cgroup',
        path: cgroupOf(workload),
        erase() {
          if (workload.tasks[0].container?.running) throw new Error('EBUSY');
          oracle.removingCgroup();
          workload.cgroup = undefined;
        },
      }));

  const directories = (): Listed<Directory>[] =>
    node.workloads
      .filter(({ hasDirectory }) => hasDirectory)
      .map((workload) => ({
        kind: 'directory',
        id: `${ALLOC_DIR}/${workload.id}`,
        detail: '',
        step: 'directory',
        name: workload.id,
        erase() {
          if (workload.hasDirectory) oracle.deleting(program, workload);
          workload.hasDirectory = false;
        },
      }));

  return {
    volumes: {
      ...collectorOf(program, 'csi-mount', volumes),
      answers: async (socket: string) => pluginAt(socket) !== undefined,
    },
    mounts: collectorOf(program, 'mount', () => [...mounts(), ...strangersMounts(world, program)]),
    cgroups: collectorOf(program, 'cgroup', cgroups),
    directories: collectorOf(program, 'directory', directories),
  };
}
