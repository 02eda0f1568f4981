import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, renameSync, rmSync } from 'node:fs';
import { promisify } from 'node:util';
import { type LabHost, PROJECT } from './lab-host.ts';
import { madeOnce, TOOLS } from './tools.ts';

/** On the machine itself, since a lab host reaches no registry. */
export const onMachine = (cwd: string, program: string, ...args: string[]) =>
  promisify(execFile)(program, args, { cwd });

/** The package whose name ends so. */
export async function packaged(ending: '.tgz' | '.tar.gz' | '.deb'): Promise<string> {
  const folder = await madeOnce('release', (path) => onMachine(PROJECT, 'npx', 'tsx', 'scripts/package.ts', path));
  return `${folder}/${readdirSync(folder).find((name) => name.endsWith(ending))}`;
}

export const RELEASED = 'b4c19ace96b1becd3c30c1857b54132b06d5f833';

/** The last release's `.deb`, built once from its commit with its own libraries and scripts. */
export async function releasedDeb(): Promise<string> {
  const deb = `${TOOLS}/allocgc-${RELEASED}.deb`;
  if (existsSync(deb)) return deb;
  const source = mkdtempSync(`${TOOLS}/allocgc-`);
  try {
    await onMachine(PROJECT, 'git', 'archive', '--output', `${source}/source.tar`, RELEASED);
    await onMachine(source, 'tar', '-xf', 'source.tar');
    await onMachine(source, 'npm', 'ci', '--ignore-scripts');
    await onMachine(source, 'npm', 'run', 'package');
    renameSync(`${source}/release/${readdirSync(`${source}/release`).find((name) => name.endsWith('.deb'))}`, deb);
  } finally {
    rmSync(source, { recursive: true });
  }
  return deb;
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
