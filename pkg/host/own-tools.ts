// The tools of allocgc's own image, for a host that has none, such as Talos.
import { existsSync, realpathSync } from 'node:fs';
import { posix } from 'node:path';
import { type Command, searchPath } from './command.ts';
import { readText } from './files.ts';

/**
 * Each only makes system calls, so any copy does the same. iptables and nft are not among them: another release than
 * the host's may misread its rules.
 */
const PORTABLE = ['flock', 'nsenter', 'mount', 'umount', 'losetup', 'xargs', 'cat', 'rm', 'rmdir', 'conntrack'];

export const ownTool = (program: string): string | undefined =>
  PORTABLE.includes(program)
    ? searchPath()
        .map((directory) => `${directory}/${program}`)
        .find((path) => existsSync(path))
    : undefined;

/**
 * Starts one of these tools in a mount namespace that has neither it nor its libraries. Our own dynamic loader reads
 * both through /proc, so nothing is copied or mounted, and the tool sees that namespace's paths.
 */
export function ownToolElsewhere(program: string): Command | undefined {
  const tool = ownTool(program);
  const loader = tool && /\s(\/\S*\/ld-[^/\s]*\.so[.\d]*)$/m.exec(readText('/proc/self/maps'))?.[1];
  if (!tool || !loader) return undefined;
  const through = (path: string): string => `/proc/${process.pid}/root${realpathSync(path)}`;
  const libraries = [posix.dirname(loader), '/usr/lib64', '/usr/lib'].filter((path) => existsSync(path));
  return [through(loader), '--library-path', libraries.map(through).join(':'), through(tool)];
}
