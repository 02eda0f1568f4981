// k3s and k0s bring their own iptables, and k3s its own conntrack. Many of their hosts have no other.
import { existsSync } from 'node:fs';
import { posix } from 'node:path';
import type { Host } from '../../host/host.ts';
import type { ProcessFacts } from '../../model/kinds/runtime.ts';
import { hasHostsRoot, hostsOwn, viewOf } from './kubelet-process.ts';

const USUAL_FOLDERS = ['/var/lib/rancher/k3s/data/current/bin', '/var/lib/k0s/bin'];
const FIREWALL_TOOL = /^(ip6?tables(-nft|-legacy)?(-save|-restore)?|xtables-(nft|legacy)-multi|nft|conntrack)$/;
const PROGRAMS = /^(k3s|kubelet|containerd|containerd-shim.*)$/;

export interface Bundle {
  /** The folder of the distribution's programs. k3s has iptables in `aux` below it. */
  readonly folder: string;
  /** The CNI plugins use its iptables, also when the host has one. Undefined while no process shows which they use. */
  readonly isPreferred?: boolean;
}

const foldersOf = (folder: string): string[] => [folder, `${folder}/aux`];

/** k3s first links iptables to a script, which would change those links if we ran it. */
function pathIn(host: Host, folders: readonly string[], program: string): string | undefined {
  return folders
    .map((folder) => `${folder}/${program}`)
    .find((path) => {
      const file = host.resolve(path);
      return existsSync(host.at(file)) && !file.endsWith('.sh');
    });
}

const isBundle = (host: Host, folder: string): boolean =>
  !/^(\/usr(\/local)?)?\/s?bin$/.test(folder) &&
  ['xtables-nft-multi', 'xtables-legacy-multi'].some((program) => pathIn(host, foldersOf(folder), program));

/** The bundle that the kubelet or its runtime was started from. The plugins inherit the runtime's PATH. */
export function runningBundle(host: Host, processes: readonly ProcessFacts[]): Bundle | undefined {
  const all = hostsOwn(processes, PROGRAMS);
  const folders = new Set(all.map(({ executable }) => posix.dirname(executable)));
  for (const folder of [...folders].filter((one) => isBundle(host, one))) {
    // Its tools run as root, so a process in a container does not choose them.
    const members = all.filter((one) => posix.dirname(one.executable) === folder && hasHostsRoot(one));
    if (members.length === 0) continue;
    for (const member of members) {
      const used = pathIn(host, viewOf(member).variable('PATH')?.split(':') ?? [], 'iptables');
      if (used) return { folder, isPreferred: foldersOf(folder).includes(host.resolve(posix.dirname(used))) };
    }
    return { folder };
  }
  return undefined;
}

/**
 * The same host, with the firewall tools of a bundle. They run in the host's mount namespace, as the CNI plugins' do,
 * and so take the same xtables lock.
 */
export function withBundledTools(host: Host, running: () => Bundle | undefined): Host {
  const bundled = (program: string, findOwn = (): string | undefined => host.find(program)): string | undefined => {
    if (!FIREWALL_TOOL.test(program)) return undefined;
    const bundle = running();
    if (!bundle?.isPreferred && findOwn()) return undefined;
    return pathIn(host, [...(bundle ? [bundle.folder] : []), ...USUAL_FOLDERS].flatMap(foldersOf), program);
  };
  return {
    ...host,
    find(program) {
      const own = host.find(program);
      const path = bundled(program, () => own);
      return path ? host.resolve(path) : own;
    },
    // By the link's name, which tells the program what to be.
    run: (program, args, options) => host.run(bundled(program) ?? program, args, options),
  };
}
