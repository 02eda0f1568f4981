import { existsSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { Blind, messageOf } from '../../model/verdict.ts';
import { get } from '../https.ts';
import type { Get } from '../replies.ts';

const TIMEOUT_MS = 10_000;

/** From `--kubeconfig`, or as kubectl finds its own, or from inside a pod. */
export async function connectToKubernetes(kubeconfig: string | undefined, env: NodeJS.ProcessEnv): Promise<Get> {
  if (!kubeconfig && !env.KUBECONFIG && !env.KUBERNETES_SERVICE_HOST && !existsSync(`${homedir()}/.kube/config`)) {
    // The host's other schedulers can still be served.
    return () =>
      Promise.reject(
        new Blind('NoCredentials', 'this is a Kubernetes node: give --kubeconfig, or leave it out of --source'),
      );
  }
  const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js');
  const config = new KubeConfig();
  const where = kubeconfig ? '--kubeconfig' : 'KUBECONFIG';
  try {
    if (kubeconfig) config.loadFromFile(kubeconfig);
    else config.loadFromDefault();
  } catch (error) {
    // A YAML error goes on to quote the file, which may hold a token.
    throw new Error(`${where}: ${messageOf(error).split('\n')[0] ?? ''}`, { cause: error });
  }
  const server = config.getCurrentCluster()?.server;
  if (!server || !URL.canParse(server)) throw new Error(`${where}: its current context names no API server`);

  return async (path, signal) => {
    try {
      // Applied each time, since a token may rotate.
      const options: RequestOptions = {};
      await config.applyToHTTPSOptions(options);
      return await get(new URL(server + path), options, signal, TIMEOUT_MS);
    } catch (error) {
      throw new Blind('Unreachable', `cannot reach Kubernetes at ${server}: ${messageOf(error)}`);
    }
  };
}
