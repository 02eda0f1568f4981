import { readdirSync, readlinkSync } from 'node:fs';
import type { Reader } from '../model/collector.ts';
import type { ProcessFacts } from '../model/kinds/runtime.ts';
import { blockDeviceAt, devicesOn, withPartitions } from './block-devices.ts';
import { unlessAbsent } from './files.ts';
import type { Host } from './host.ts';
import { mountTable } from './mounts.ts';
import { walkProcesses } from './processes.ts';

export interface DeviceUsers {
  readonly processes: readonly ProcessFacts[];
  /** Describes the mounts of a file system on it, and the devices that are built on it. */
  readonly others: readonly string[];
}

/** What processes have open. */
export interface Openers {
  /** The processes with a descriptor, a working directory or a program that leads to such a target. */
  of(matches: (target: string) => boolean): ProcessFacts[];
  /** What uses the block device that is mounted at this path of the host. */
  ofDevice(path: string): DeviceUsers;
}

interface Link {
  readonly process: ProcessFacts;
  /** In /proc. */
  readonly path: string;
  readonly target: string;
}

/** Only these file systems are asked about a file, because they cannot hang. */
const IN_MEMORY = ['devtmpfs', 'tmpfs'];
const UNSEEN = 'a user that allocgc cannot rule out while no kubelet or runtime runs in kubens';

function linksOf(process: ProcessFacts): Link[] {
  const descriptors = unlessAbsent(() => readdirSync(`${process.procDir}/fd`)) ?? [];
  return ['cwd', 'exe', ...descriptors.map((fd) => `fd/${fd}`)].flatMap((name) => {
    const path = `${process.procDir}/${name}`;
    const target = unlessAbsent(() => readlinkSync(path));
    return target === undefined ? [] : [{ process, path, target }];
  });
}

/** Lists exactly one item. The descriptors are read at the first question, so a healthy node never reads them. */
export function openerReader(host: Host): Reader<Openers> {
  return {
    name: 'open files',
    list(context) {
      const [mounts, processes] = [mountTable(context), context.once(walkProcesses)];
      let links: Link[] | undefined;
      const having = (matches: (link: Link) => boolean): ProcessFacts[] => [
        ...new Set((links ??= processes.flatMap(linksOf)).filter(matches).map(({ process }) => process)),
      ];
      const ofDevice = (point: string): DeviceUsers => {
        const { type = '', namespace } = mounts.findLast((mount) => mount.point === point) ?? {};
        // Safety rule 4: PID 1 has only the empty file under such a mount.
        if (namespace && !namespace.procDir) return { processes: [], others: [UNSEEN] };
        const device = IN_MEMORY.includes(type) ? blockDeviceAt(host.in(namespace).at(point)) : undefined;
        if (!device) return { processes: [], others: [] };
        const devices = withPartitions(device);
        const mayBeDevice = (target: string): boolean => /^\/dev\/(?!shm\/)/.test(target) || target === point;
        return {
          processes: having(({ path, target }) => mayBeDevice(target) && devices.includes(blockDeviceAt(path) ?? '')),
          others: [
            ...mounts.filter((mount) => devices.includes(mount.device)).map((mount) => `the mount at ${mount.point}`),
            ...devices.flatMap(devicesOn).map((name) => `the device ${name}`),
          ],
        };
      };
      return [{ of: (matches) => having(({ target }) => matches(target)), ofDevice }];
    },
  };
}
