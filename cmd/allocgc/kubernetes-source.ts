import { cri } from '../../pkg/collector/cri/cri.ts';
import { csiCollector } from '../../pkg/collector/csi/csi.ts';
import type { Config } from '../../pkg/config/settings.ts';
import type { Host } from '../../pkg/host/host.ts';
import type { Source } from '../../pkg/model/source.ts';
import type { KubernetesReaders } from '../../pkg/source/kubernetes/attribute.ts';
import { connectToKubernetes } from '../../pkg/source/kubernetes/connection.ts';
import { kubeletCsiLayout } from '../../pkg/source/kubernetes/csi-layout.ts';
import type { KubeletFinder } from '../../pkg/source/kubernetes/kubelet-setup.ts';
import { kubeletReader } from '../../pkg/source/kubernetes/kubelet.ts';
import { pluginFinder } from '../../pkg/source/kubernetes/plugins.ts';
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
  const readers = {
    ...shared,
    ...cri(host, (context) => kubelet.setupIn(context).criEndpoint),
    kubelet: kubeletReader(host, kubelet),
    volumes: csiCollector(host, (tree, context) => kubeletCsiLayout(kubelet.setupIn(context).root, tree)),
  };
  return kubernetesSource(readers, {
    get nodeName() {
      return node();
    },
    get: await connectToKubernetes(config, process.env),
    ownId: process.env.ALLOCGC_POD_UID,
    findPlugin: pluginFinder(host),
    takesOwnerless,
  });
}
