// Gives a lab host files that the machine does not have, and takes away some that it has.
import { existsSync, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { type LabHost, PROJECT } from './lab-host.ts';
import { TOOLS } from './tools.ts';
import { until } from './wait.ts';

/** What the host then writes or deletes in this directory stays in the host. */
export async function overlay(host: LabHost, directory: string): Promise<void> {
  const kept = ['containerd', 'cni', 'kubelet', 'allocgc'].map((name) => `/var/lib/${name}`);
  const below = [...kept, dirname(host.dir), PROJECT, TOOLS].filter((path) => path.startsWith(`${directory}/`));
  const script = `
    layer=$(mktemp -d); mkdir $layer/upper $layer/work $layer/all
    mount -t overlay -o lowerdir=$0,upperdir=$layer/upper,workdir=$layer/work overlay $layer/all
    for path; do mkdir -p "$layer/all\${path#$0}"; mount --bind "$path" "$layer/all\${path#$0}"; done
    mount --make-rprivate $layer/all
    mount --rbind $layer/all $0
    umount -R $layer/all
    mount --make-rshared $0`;
  await host.run(['sh', '-ec', script, directory, ...below]);
}

/** Makes a file or a directory appear at another path. That path must lie in an overlay, or under /run. */
export async function bind(host: LabHost, source: string, target: string): Promise<void> {
  const script = 'mkdir -p "${1%/*}"; if [ -d "$0" ]; then mkdir -p "$1"; else touch "$1"; fi; mount --rbind "$0" "$1"';
  await host.run(['sh', '-ec', script, source, target]);
}

/**
 * A container of the image's base system, in the host's PID and network namespaces. Returns the words that start a
 * command in it. They work also when the host has lost its nsenter.
 * @param views the host's paths that it sees
 * @param shared a path whose mounts also propagate to the host
 */
export async function container(host: LabHost, name: string, views: string[], shared = ''): Promise<string[]> {
  const base = `${dirname(host.dir)}/h1/base`;
  if (!existsSync(base)) {
    mkdirSync(base);
    await host.run(['tar', '-C', base, '-xf', `${TOOLS}/debian.tar`]);
  }
  const script = `
    mount --make-slave /
    mount -t tmpfs tmpfs /mnt; mkdir /mnt/upper /mnt/work /mnt/root
    mount -t overlay -o lowerdir=${base},upperdir=/mnt/upper,workdir=/mnt/work overlay /mnt/root
    for path in /proc /sys /dev "$@" $0; do
      mkdir -p "/mnt/root\${path%/*}"
      if [ -d "$path" ]; then mkdir -p "/mnt/root$path"; else touch "/mnt/root$path"; fi
      mount --rbind "$path" "/mnt/root$path"
      [ "$path" = "$0" ] || mount --make-rslave "/mnt/root$path"
    done
    cd /mnt/root; mkdir -p run/tmp; pivot_root . mnt; cd /
    mount --make-rslave /mnt; umount --lazy /mnt
    echo ready; exec sleep infinity`;
  const unshare = ['unshare', '--mount', '--propagation', 'unchanged'];
  const holder = await host.start(name, [...unshare, 'sh', '-ec', script, shared, ...views]);
  await until(`the container ${name} is ready`, () => holder.log().includes('ready'));
  return [`/proc/${holder.pid}/root/usr/bin/nsenter`, '--target', String(holder.pid), '--mount', '--'];
}
