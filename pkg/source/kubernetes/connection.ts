import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { readToken, rotating } from '../../host/token.ts';
import { Blind } from '../../model/verdict.ts';
import type { Get } from './api.ts';
import type { KubeClient } from './client.ts';

const POD_TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token';

export const inPod = (env: NodeJS.ProcessEnv): boolean => Boolean(env.KUBERNETES_SERVICE_HOST) && existsSync(POD_TOKEN);

/** @param token replaces the identity of the kubeconfig or the pod */
export async function openClient(from: { path?: string } | 'pod', token?: () => string): Promise<KubeClient> {
  const { kubeClient, loadConfig } = await import('./client.ts');
  // The library would go on using a replaced token for a minute.
  const podToken = from === 'pod' ? () => readToken(POD_TOKEN, "the pod's token") : undefined;
  return kubeClient(loadConfig(from), token ?? podToken);
}

/** From `--kubeconfig`, or as kubectl finds its own, or from inside a pod. */
export async function connectToKubernetes(
  { kubeconfig, verdictTokenFile }: { kubeconfig?: string; verdictTokenFile?: string },
  env: NodeJS.ProcessEnv,
): Promise<Get> {
  const hasFile = Boolean(kubeconfig ?? env.KUBECONFIG) || existsSync(`${homedir()}/.kube/config`);
  const message = 'this is a Kubernetes node: give --kubeconfig, or leave it out of --source';
  // The host's other schedulers can still be served.
  if (!hasFile && !inPod(env)) return () => Promise.reject(new Blind('NoCredentials', message));
  const token = verdictTokenFile ? rotating(() => readToken(verdictTokenFile, '--verdict-token-file')) : undefined;
  return (await openClient(hasFile ? { path: kubeconfig } : 'pod', token)).read;
}
