// Finds the cluster as kubectl does. The library's own search refuses a missing file or a repeated name in KUBECONFIG,
// lets the last file choose the context, and ends at localhost. This file loads that library, so import it on demand.
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import { messageOf } from '../../model/verdict.ts';
import { type KubeClient, kubeClient } from '../../source/kubernetes/client.ts';
import { inPod, openClient } from '../../source/kubernetes/connection.ts';

export interface KubectlCluster {
  readonly client: KubeClient;
  /** Absent for a pod's own account. */
  readonly context?: string;
}

function load(path: string): KubeConfig[] {
  try {
    if (!/^\s*[^#\s]/m.test(readFileSync(path, 'utf8'))) return [];
    const config = new KubeConfig();
    // kubectl does not mind a broken entry that is not used.
    config.loadFromFile(path, { onInvalidEntry: 'filter' });
    return [config];
  } catch (error) {
    // A YAML error goes on to quote the file, which may hold a token.
    throw new Error(`the kubeconfig ${path}: ${messageOf(error).split('\n')[0] ?? ''}`, { cause: error });
  }
}

/** Where several files give one name or a current context, the first counts. Undefined when there is no file. */
export function readKubeconfig(path: string | undefined, env: NodeJS.ProcessEnv): KubeConfig | undefined {
  const usual = env.KUBECONFIG ? env.KUBECONFIG.split(delimiter) : [join(env.HOME ?? homedir(), '.kube', 'config')];
  const files = (path === undefined ? usual.filter(existsSync) : [path]).flatMap(load);
  if (files.length === 0) return undefined;
  const merged = new KubeConfig();
  merged.loadFromOptions({
    clusters: files.flatMap(({ clusters }) => clusters),
    users: files.flatMap(({ users }) => users),
    contexts: files.flatMap(({ contexts }) => contexts),
    currentContext: files.map(({ currentContext }) => currentContext).find(Boolean),
  });
  return merged;
}

export async function openKubeconfig(
  given: { readonly path?: string; readonly context?: string },
  env: NodeJS.ProcessEnv,
): Promise<KubectlCluster> {
  const config = readKubeconfig(given.path, env);
  if (!config) {
    if ((given.path ?? given.context) === undefined && inPod(env)) return { client: await openClient('pod') };
    const where = given.path ?? (env.KUBECONFIG ? `KUBECONFIG (${env.KUBECONFIG})` : '~/.kube/config');
    throw new Error(`there is no kubeconfig in ${where}. Give the one that kubectl uses with --kubeconfig.`);
  }
  const context = given.context ?? config.currentContext;
  if (!context) throw new Error('the kubeconfig has no current context. Choose one with --context.');
  if (!config.getContextObject(context))
    throw new Error(`the kubeconfig has no context "${context}". \`kubectl config get-contexts\` lists them.`);
  config.setCurrentContext(context);
  if (!URL.canParse(config.getCurrentCluster()?.server ?? ''))
    throw new Error(`the context "${context}" of the kubeconfig names no API server`);
  return { client: kubeClient(config), context };
}
