import { cpSync, mkdirSync } from 'node:fs';
import { type LabHost, PROJECT } from './lab-host.ts';
import { STACK } from './stack.ts';
import { madeOnce, TOOLS } from './tools.ts';

export const AGENT_IMAGE = { repository: 'lab/allocgc', tag: '1', pullPolicy: 'Never' };

/** Builds the project's Dockerfile on a host with Docker, from a base of Debian and Node. Returns the saved image. */
export function agentImage(builder: LabHost): Promise<string> {
  return madeOnce(`image-${STACK.name}.tar`, async (archive) => {
    const extra = builder.file('base');
    mkdirSync(`${extra}/usr/local/bin`, { recursive: true });
    cpSync(process.execPath, `${extra}/usr/local/bin/node`);
    cpSync(`${TOOLS}/debian.tar`, `${extra}.tar`);
    await builder.run(['tar', '-C', extra, '-rf', `${extra}.tar`, './usr/local/bin/node']);
    const path = 'ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';
    await builder.run(['docker', 'import', '--change', path, `${extra}.tar`, 'lab/base:1']);
    const name = `${AGENT_IMAGE.repository}:${AGENT_IMAGE.tag}`;
    await builder.run(['docker', 'build', '--network=none', '--build-arg=BASE=lab/base:1', '--tag', name, PROJECT]);
    await builder.run(['docker', 'save', '--output', archive, name]);
  });
}
