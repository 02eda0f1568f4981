// Finds the directories in which the pods' networks keep their leases.
import { readdirSync, statSync } from 'node:fs';
import { askCniDirectory } from '../../collector/cri/cni-directory.ts';
import { poolsConfiguredIn } from '../../collector/ipam/cni-config.ts';
import type { FindPools } from '../../collector/ipam/ipam.ts';
import { readSmallFile, unlessAbsent } from '../../host/files.ts';
import type { Host } from '../../host/host.ts';
import { walkProcesses } from '../../host/processes.ts';
import type { ReadContext, Reader } from '../../model/collector.ts';
import type { CniCache } from '../../model/kinds/network.ts';
import { hostsOwn, valuesOf, viewOf } from './kubelet-process.ts';
import type { KubeletFinder } from './kubelet-setup.ts';

/** The default, and those of k3s, MicroK8s and OpenShift. */
const USUAL_DIRECTORIES = [
  '/etc/cni/net.d',
  '/var/lib/rancher/k3s/agent/etc/cni/net.d',
  '/var/snap/microk8s/current/args/cni-network',
  '/etc/kubernetes/cni/net.d',
];
const CRIO = { config: '/etc/crio/crio.conf', dropIns: '/etc/crio/crio.conf.d' };
const MAX_CONFIG_BYTES = 1024 * 1024;
const NETWORK_DIR = /^[^#\n]*\bnetwork_dir["']?\s*=\s*["']+([^"'\n]+)["']/gm;

/** Every directory that CRI-O's or cri-dockerd's settings name. One that a later setting replaces may still have leases. */
function directoriesInSettings(host: Host, context: ReadContext): string[] {
  const words = hostsOwn(context.once(walkProcesses), /^(crio|cri-dockerd)$/).flatMap((one) => viewOf(one).words);
  const given = (...flags: string[]): string[] => flags.flatMap((flag) => valuesOf(words, flag));
  const dropIns = [CRIO.dropIns, ...given('--config-dir', '-d')].flatMap((directory) =>
    (unlessAbsent(() => readdirSync(host.at(host.resolve(directory)))) ?? []).map((name) => `${directory}/${name}`),
  );
  const inFiles = [CRIO.config, ...given('--config', '-c'), ...dropIns].flatMap((path) => {
    const text = unlessAbsent(() => readSmallFile(host.at(host.resolve(path)), MAX_CONFIG_BYTES)) ?? '';
    return [...text.matchAll(NETWORK_DIR)].flatMap(([, directory]) => directory ?? []);
  });
  return [...given('--cni-config-dir', '--cni-conf-dir'), ...inFiles];
}

/** The pools that the runtime's CNI configs name, and those that earlier sandboxes were given addresses from. */
export function podPools(host: Host, kubelet: KubeletFinder, caches: Reader<CniCache>): FindPools {
  let last: { socket: string; directories: string[] } | undefined;

  /** A runtime makes a new socket when it starts, and only then changes its directory. */
  const runtimesDirectories = async (context: ReadContext): Promise<string[]> => {
    try {
      const path = host.at(host.resolve(kubelet.setupIn(context).criEndpoint));
      const socket = `${path} ${statSync(path).ctimeMs}`;
      if (socket !== last?.socket) {
        const told = await askCniDirectory(path);
        last = { socket, directories: told ? [told] : directoriesInSettings(host, context) };
      }
    } catch {
      // The listings of the kubelet and of its runtime name the cause, and blind only Kubernetes.
    }
    return last?.directories ?? [];
  };

  return async (context) => {
    const cached = (await caches.list(context)).flatMap(({ pools }) => pools ?? []);
    const all = [...(await runtimesDirectories(context)), ...USUAL_DIRECTORIES];
    const directories = new Set(all.map((directory) => host.resolve(directory)));
    const note = (text: string): void => context.note(text);
    return [...cached, ...[...directories].flatMap((directory) => poolsConfiguredIn(host, directory, note))];
  };
}
