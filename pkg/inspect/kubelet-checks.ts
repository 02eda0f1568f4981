// What `doctor` has found out about a Kubernetes node's layout.
import { posix } from 'node:path';
import { describeProcess } from '../host/processes.ts';
import { type Check, ok, warning } from '../model/check.ts';
import type { Observation, Reader } from '../model/collector.ts';
import { counted } from '../model/text.ts';
import { mountTable } from '../host/mounts.ts';
import type { KubeletFinder } from '../source/kubernetes/kubelet-setup.ts';

/** Lists checks. When it fails, so does the listing of the kubelet or of the mounts, and that names the cause. */
export const kubeletChecks = (kubelet: KubeletFinder): Reader<Check> => ({
  name: "the kubelet's layout",
  list(context) {
    const { process, root, criEndpoint } = kubelet.setupIn(context);
    const places = `its root is ${root}, and its runtime is at ${criEndpoint}`;
    const hidden = mountTable(context).flatMap(({ namespace }) => namespace?.inode ?? []);
    const apart = `${counted(hidden.length, 'mount')} that PID 1 does not have, in ${[...new Set(hidden)].join(', ')}`;
    const remedy = 'If these are not its own, give --kubelet-root and --cri-endpoint.';
    return [
      process
        ? ok('kubelet', `${describeProcess(process)}; ${places}`)
        : warning('kubelet', `it is not running; allocgc assumes that ${places}`, remedy),
      ...(hidden.length > 0 ? [ok('private mounts', apart)] : []),
    ];
  },
});

export function leaseDirectories({ resources }: Observation): Check[] {
  const directories = new Set(resources.flatMap(({ kind, id }) => (kind === 'ip-lease' ? posix.dirname(id) : [])));
  return [ok('leases', [...directories].join(', ') || 'host-local has no lease on this host')];
}
