import { cgroupCollector } from '../../pkg/collector/cgroup/cgroup.ts';
import { cri } from '../../pkg/collector/cri/cri.ts';
import { namespaceFinder } from '../../pkg/collector/cri/sandbox.ts';
import { csiCollector } from '../../pkg/collector/csi/csi.ts';
import { podDirectoryCollector } from '../../pkg/collector/pod-directory/pod-directory.ts';
import type { Config } from '../../pkg/config/settings.ts';
import { subdirectories } from '../../pkg/host/files.ts';
import type { Host } from '../../pkg/host/host.ts';
import { openerReader } from '../../pkg/host/openers.ts';
import { walkProcesses } from '../../pkg/host/processes.ts';
import type { ReadContext } from '../../pkg/model/collector.ts';
import type { Source } from '../../pkg/model/source.ts';
import type { KubernetesReaders } from '../../pkg/source/kubernetes/attribute.ts';
import { kubeletBlockLayout } from '../../pkg/source/kubernetes/block-layout.ts';
import { podCgroupParents } from '../../pkg/source/kubernetes/cgroups.ts';
import { connectToKubernetes } from '../../pkg/source/kubernetes/connection.ts';
import { kubeletCsiLayout } from '../../pkg/source/kubernetes/csi-layout.ts';
import type { KubeletFinder } from '../../pkg/source/kubernetes/kubelet-setup.ts';
import { kubeletReader } from '../../pkg/source/kubernetes/kubelet.ts';
import { pluginFinder } from '../../pkg/source/kubernetes/plugins.ts';
import { shimReader } from '../../pkg/source/kubernetes/shims.ts';
import { kubernetesSource } from '../../pkg/source/kubernetes/source.ts';
import type { NetworkReaders, TakesOwnerless } from '../../pkg/source/network.ts';

interface Parts {
  readonly host: Host;
  readonly kubelet: KubeletFinder;
  /** The readers that other sources use too. */
  readonly shared: NetworkReaders & Pick<KubernetesReaders, 'processes' | 'mounts' | 'binds'>;
  readonly takesOwnerless: TakesOwnerless;
  /** The Node's name. A kubelet that starts later may give another. */
  readonly node: () => string;
}

/** Wires the Kubernetes source to this host. */
export async function kubernetesOn(
  config: Config,
  { host, kubelet, shared, takesOwnerless, node }: Parts,
): Promise<Source> {
  const rootIn = (context: ReadContext): string => kubelet.setupIn(context).root;
  const podsIn = (context: ReadContext): string => `${rootIn(context)}/pods`;
  const readers = {
    ...shared,
    ...cri(host, (context) => kubelet.setupIn(context).criEndpoint),
    kubelet: kubeletReader(host, kubelet),
    volumes: csiCollector(
      host,
      (tree, context) => [kubeletCsiLayout, kubeletBlockLayout].flatMap((layout) => layout(rootIn(context), tree)),
      (context) => [podsIn(context)],
    ),
    directories: podDirectoryCollector(host, rootIn),
    cgroups: cgroupCollector(host, (context) =>
      podCgroupParents(context.once(walkProcesses), new Set(subdirectories(host.at(podsIn(context))))),
    ),
    shims: shimReader(host, kubelet),
    openers: openerReader(host),
  };
  return kubernetesSource(readers, {
    get nodeName() {
      return node();
    },
    get: await connectToKubernetes(config, process.env),
    ownId: process.env.ALLOCGC_POD_UID,
    findPlugin: pluginFinder(host),
    findNamespaces: namespaceFinder(host),
    takesOwnerless,
  });
}
