import { KubeConfig } from '@kubernetes/client-node';
import { kubeClient } from '../../../../pkg/source/kubernetes/client.ts';

/** The real client, for a test's own server. */
export function kubernetesAt(address: string, token?: () => string) {
  const config = new KubeConfig();
  const cluster = { name: 'test', server: `http://${address}`, skipTLSVerify: true };
  config.loadFromClusterAndUser(cluster, { name: 'test', token: 'own-secret' });
  return kubeClient(config, token);
}
