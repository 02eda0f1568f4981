import { existsSync, readlinkSync } from 'node:fs';
import { unlessAbsent } from '../../host/files.ts';
import { type Host, hostAt } from '../../host/host.ts';
import type { PrivateNamespace } from '../../host/mountinfo.ts';
import type { ProcessFacts } from '../../model/kinds/runtime.ts';
import { hasHostsRoot, hostsOwn, isSameFile } from './kubelet-process.ts';

/** Shims and conmon stay when the kubelet and the runtime have ended, and keep their mounts in place. */
const RUNTIMES = /^(containerd|containerd-shim.*|crio|conmon)$/;

const namespaceOf = (procDir: string): string | undefined => unlessAbsent(() => readlinkSync(`${procDir}/ns/mnt`));

/** The mount namespaces of the kubelet and its runtime, where they are not PID 1's. */
export function privateNamespaces(
  processes: readonly ProcessFacts[],
  kubelet: ProcessFacts | undefined,
  root: string,
): PrivateNamespace[] {
  const hosts = namespaceOf('/proc/1');
  const found = new Map<string, PrivateNamespace>();
  for (const one of [...(kubelet ? [kubelet] : []), ...hostsOwn(processes, RUNTIMES)]) {
    const { procDir } = one;
    const inode = namespaceOf(procDir);
    if (!inode || inode === hosts || found.has(inode)) continue;
    if (hasHostsRoot(one)) found.set(inode, { inode, procDir });
    // A runtime in a container is a workload's own.
    else if (one === kubelet) found.set(inode, { inode, procDir, below: root });
  }
  return [...found.values()];
}

/** Safety rule 4: the host's directory of that name would show no pod, and look clean. */
export function requireSharedRoot(host: Host, { procDir }: ProcessFacts, writtenRoot: string): void {
  const inode = namespaceOf(procDir);
  if (!inode || inode === namespaceOf('/proc/1')) return;
  const [own, hosts] = [hostAt(`${procDir}/root`), host].map((view) => view.at(view.resolve(`${writtenRoot}/pods`)));
  if (own && hosts && existsSync(own) && !isSameFile(own, hosts)) {
    throw new Error(
      `it runs in a mount namespace of its own, and its ${writtenRoot} is not the host's. Give the host's path of that directory with --kubelet-root.`,
    );
  }
}
