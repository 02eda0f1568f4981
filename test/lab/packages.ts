import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, realpathSync } from 'node:fs';
import { promisify } from 'node:util';
import { type LabHost, PROJECT } from './lab-host.ts';
import { madeOnce } from './tools.ts';

/** On the machine itself, since a lab host reaches no registry. */
export const onMachine = (cwd: string, program: string, ...args: string[]) =>
  promisify(execFile)(program, args, { cwd });

/** The package whose name ends so. */
export async function packaged(ending: '.tgz' | '.tar.gz' | '.deb'): Promise<string> {
  const folder = await madeOnce('release', (path) => onMachine(PROJECT, 'npx', 'tsx', 'scripts/package.ts', path));
  return `${folder}/${readdirSync(folder).find((name) => name.endsWith(ending))}`;
}

/** Lets a host write to the system's folders without the machine seeing it. */
export async function ownSystemFolders(host: LabHost): Promise<void> {
  await host.run(['mount', '-t', 'tmpfs', '-o', 'X-mount.mkdir', 'tmpfs', '/run/layers']);
  // The host's stand-in for a module list is a mount of its own, which an overlay does not show.
  if ((await host.attempt(['mountpoint', '/usr/lib/modules'])).status === 0) {
    cpSync(host.at('/usr/lib/modules'), host.at('/run/layers/usr/upper/lib/modules'), { recursive: true });
  }
  for (const path of ['/usr', '/etc', '/var/lib/dpkg', '/var/log']) {
    const [upper, work] = [`/run/layers${path}/upper`, `/run/layers${path}/work`];
    for (const folder of [upper, work]) mkdirSync(host.at(folder), { recursive: true });
    await host.run([
      'mount',
      '-t',
      'overlay',
      '-o',
      `lowerdir=${path},upperdir=${upper},workdir=${work}`,
      'overlay',
      path,
    ]);
  }
}

/** Makes the machine's Node unusable in this host. */
export async function hideNode(host: LabHost): Promise<void> {
  await host.run(['mount', '--bind', '/dev/null', realpathSync(process.execPath)]);
  if ((await host.attempt(['node', '--version'])).status === 0) throw new Error('the host still has a Node');
}
