import { copyFileSync, mkdirSync } from 'node:fs';
import type { Daemon, LabHost } from './lab-host.ts';
import { until } from './wait.ts';

/** The one image, also the sandbox's. It is made from busybox, so no registry is needed. */
export const IMAGE = 'lab/busybox:1';
export const IDLE = 'trap exit TERM; sleep 2147483647 & wait';

export async function startDockerd(host: LabHost, flags: string[] = []): Promise<Daemon> {
  const dockerd = await host.start('dockerd', ['dockerd', ...flags]);
  await until('Docker answers', () => host.run(['docker', 'version']));
  return dockerd;
}

/** Makes a tar file of the image's files, and returns its path. */
export async function packImage(host: LabHost): Promise<string> {
  const root = host.file('image');
  mkdirSync(`${root}/bin`, { recursive: true });
  copyFileSync('/bin/busybox', `${root}/bin/busybox`);
  await host.run(['chroot', root, '/bin/busybox', '--install', '/bin']);
  await host.run(['tar', '-C', root, '-cf', `${root}.tar`, '.']);
  return `${root}.tar`;
}

export async function startDocker(host: LabHost, flags: string[] = []): Promise<Daemon> {
  const files = await packImage(host);
  const dockerd = await startDockerd(host, flags);
  await host.run([
    'docker',
    'import',
    '-c',
    'ENV PATH=/bin',
    '-c',
    `CMD ${JSON.stringify(['sh', '-c', IDLE])}`,
    files,
    IMAGE,
  ]);
  return dockerd;
}

/** Starts an idle container by hand, and returns its ID. */
export async function runContainer(host: LabHost, name: string, flags: string[] = ['--network', 'none']) {
  return (await host.run(['docker', 'run', '--detach', '--name', name, ...flags, IMAGE])).trim();
}
