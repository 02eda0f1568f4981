import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { kubeClient } from './client.ts';
import { inPod, kubeconfigCredentials, podCredentials } from './credentials.ts';
import { readToken, rotating } from '../../host/token.ts';
import { Blind } from '../../model/verdict.ts';
import type { Get } from '../replies.ts';

/** From `--kubeconfig`, or as kubectl finds its own, or from inside a pod. */
export async function connectToKubernetes(
  { kubeconfig, verdictTokenFile }: { kubeconfig?: string; verdictTokenFile?: string },
  env: NodeJS.ProcessEnv,
): Promise<Get> {
  const hasFile = Boolean(kubeconfig ?? env.KUBECONFIG) || existsSync(`${homedir()}/.kube/config`);
  if (!hasFile && !inPod(env)) {
    // The host's other schedulers can still be served.
    return () =>
      Promise.reject(
        new Blind('NoCredentials', 'this is a Kubernetes node: give --kubeconfig, or leave it out of --source'),
      );
  }
  const token = verdictTokenFile ? rotating(() => readToken(verdictTokenFile, '--verdict-token-file')) : undefined;
  const client = kubeClient(hasFile ? await kubeconfigCredentials(kubeconfig) : podCredentials(env), token);
  return (path, signal) => client.send(path, { signal });
}
