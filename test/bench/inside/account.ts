import { type KubeClient, kubeClient, loadConfig } from '../../../pkg/source/kubernetes/client.ts';

/** The lab's administrator acts as a service account, so that roles, admission and the server's queues all apply. */
export function clientAs(kubeconfig: string, namespace: string, account: string): KubeClient {
  const config = loadConfig({ path: kubeconfig });
  config.users = config.users.map((user) => ({
    ...user,
    impersonateUser: `system:serviceaccount:${namespace}:${account}`,
  }));
  return kubeClient(config);
}
