// Block devices, as /sys shows them. No device is ever opened.
import { readdirSync, statSync } from 'node:fs';
import { codeOf, readText, subdirectories, unlessAbsent } from './files.ts';

const namesIn = (path: string): string[] => unlessAbsent(() => readdirSync(path)) ?? [];
const lineOf = (path: string): string | undefined => unlessAbsent(() => readText(path).replace(/\n$/, ''));

/** As `major:minor`. Undefined for any other kind of file. */
export function blockDeviceAt(path: string): string | undefined {
  const stat = unlessAbsent(() => statSync(path, { bigint: true }));
  if (!stat?.isBlockDevice()) return undefined;
  const { rdev } = stat;
  return `${(rdev >> 8n) & 0xfffn}:${(rdev & 0xffn) | ((rdev >> 12n) & 0xfff00n)}`;
}

/** The device and its partitions. */
export function withPartitions(device: string): string[] {
  const folder = `/sys/dev/block/${device}`;
  return [device, ...subdirectories(folder).flatMap((name) => lineOf(`${folder}/${name}/dev`) ?? [])];
}

/** The devices that the kernel has built on it, as for LVM or dm-crypt. */
export const devicesOn = (device: string): string[] => namesIn(`/sys/dev/block/${device}/holders`);

/** The loop devices that were attached to exactly this path. */
export const loopsOf = (path: string): string[] =>
  namesIn('/sys/block')
    .filter((name) => /^loop\d+$/.test(name) && backingFileOf(name) === path)
    .map((name) => `/dev/${name}`);

/** The kernel answers ENODEV while a device is being detached. */
function backingFileOf(name: string): string | undefined {
  try {
    return lineOf(`/sys/block/${name}/loop/backing_file`);
  } catch (error) {
    if (codeOf(error) === 'ENODEV') return undefined;
    throw error;
  }
}
