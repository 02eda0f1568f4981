import { existsSync, readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { isIPv6 } from 'node:net';
import { messageOf } from '../../model/verdict.ts';
import { readToken } from '../../host/token.ts';

const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** Where a Kubernetes API server is, and who we are to it. */
export interface Credentials {
  readonly server: string;
  /** That of the pod, or of the kubeconfig's context. */
  readonly namespace: string;
  /** Asked for each request, since tokens and certificates rotate. */
  readonly options: () => Promise<RequestOptions> | RequestOptions;
}

export const inPod = (env: NodeJS.ProcessEnv): boolean =>
  Boolean(env.KUBERNETES_SERVICE_HOST) && existsSync(`${ACCOUNT}/token`);

/** The Kubernetes library could read these three files too, but loading it takes more memory than all else. */
export function podCredentials({
  KUBERNETES_SERVICE_HOST: host = '',
  KUBERNETES_SERVICE_PORT: port = '443',
}: NodeJS.ProcessEnv): Credentials {
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    namespace: readFileSync(`${ACCOUNT}/namespace`, 'utf8').trim(),
    options: () => ({
      ca: readFileSync(`${ACCOUNT}/ca.crt`),
      headers: { Authorization: `Bearer ${readToken(`${ACCOUNT}/token`, "the pod's token")}` },
    }),
  };
}

/** @param path left out, the file is found as kubectl finds its own */
export async function kubeconfigCredentials(path?: string): Promise<Credentials> {
  const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js');
  const config = new KubeConfig();
  const where = path ? '--kubeconfig' : 'KUBECONFIG';
  try {
    if (path) config.loadFromFile(path);
    else config.loadFromDefault();
  } catch (error) {
    // A YAML error goes on to quote the file, which may hold a token.
    throw new Error(`${where}: ${messageOf(error).split('\n')[0] ?? ''}`, { cause: error });
  }
  const { server, proxyUrl } = config.getCurrentCluster() ?? {};
  if (!server || !URL.canParse(server)) throw new Error(`${where}: its current context names no API server`);
  return {
    server,
    namespace: config.getContextObject(config.getCurrentContext())?.namespace ?? 'default',
    async options() {
      const options: RequestOptions = {};
      await config.applyToHTTPSOptions(options);
      // The library makes an agent for each request. Node's own keeps its connections.
      return proxyUrl ? options : { ...options, agent: undefined };
    },
  };
}
