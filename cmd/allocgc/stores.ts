// Which store the fleet's state is in.
import type { KubectlCluster } from '../../pkg/cluster/kubernetes/kubeconfig.ts';
import type { Config } from '../../pkg/config/settings.ts';
import { objectApi } from '../../pkg/fleet/kubernetes/api-client.ts';
import { kubernetesStore } from '../../pkg/fleet/kubernetes/store.ts';
import type { Role } from '../../pkg/fleet/nomad/policies.ts';
import { nomadStore } from '../../pkg/fleet/nomad/store.ts';
import { variablesClient } from '../../pkg/fleet/nomad/variables-client.ts';
import type { Store } from '../../pkg/fleet/store.ts';
import { rotating } from '../../pkg/host/token.ts';
import type { KubeClient } from '../../pkg/source/kubernetes/client.ts';
import { inPod, openClient } from '../../pkg/source/kubernetes/connection.ts';
import { readConnection } from '../../pkg/source/nomad/connection.ts';
import type { Invocation } from './invocation.ts';
import { isPlugin } from './name.ts';

/** `KUBECONFIG` alone never gives a cluster: it may be an administrator's. */
export async function clusterOf({ kubeconfig, reporter }: Config): Promise<KubeClient | undefined> {
  if (reporter === 'off') return undefined;
  if (kubeconfig) return openClient({ path: kubeconfig });
  return inPod(process.env) ? openClient('pod') : undefined;
}

const inNomad = ({ nomadTokenFile, fleetNamespace }: Config, role: Role): Store =>
  nomadStore(
    variablesClient(
      rotating(() => readConnection(process.env, nomadTokenFile)),
      fleetNamespace,
      role,
    ),
  );

/** The store that an agent or a controller reports to, if any. */
export async function storeOf(config: Config, known?: KubeClient, role: Role = 'agent'): Promise<Store | undefined> {
  if (config.reporter === 'nomad') return inNomad(config, role);
  const cluster = known ?? (await clusterOf(config));
  return cluster && storeIn(cluster);
}

type Call = Pick<Invocation, 'config' | 'options'>;

/** The cluster that kubectl would talk to. */
export async function kubectlCluster({ config, options }: Call): Promise<KubectlCluster> {
  const { openKubeconfig } = await import('../../pkg/cluster/kubernetes/kubeconfig.ts');
  return openKubeconfig({ path: config.kubeconfig, context: options.context }, process.env);
}

export const storeIn = (cluster: KubeClient): Store => kubernetesStore(objectApi(cluster));

/** The store that `--fleet` means: Kubernetes when there are credentials for it, and otherwise Nomad. */
export async function fleetStore(call: Call): Promise<Store> {
  const { config, options } = call;
  if (isPlugin() || options.context !== undefined) return storeIn((await kubectlCluster(call)).client);
  return (
    (await storeOf(config.reporter === 'off' ? { ...config, reporter: 'on' } : config, undefined, 'operator')) ??
    inNomad(config, 'operator')
  );
}
