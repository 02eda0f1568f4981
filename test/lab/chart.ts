import { mkdirSync, readFileSync } from 'node:fs';
import { startDocker } from './docker.ts';
import { AGENT_IMAGE, agentImage } from './image.ts';
import type { Spec } from './jobs.ts';
import { Kubernetes } from './kubernetes.ts';
import { PROJECT } from './lab-host.ts';
import type { Lab } from './lab.ts';
import { onMachine, RELEASED } from './packages.ts';
import { madeOnce, TOOLS } from './tools.ts';

export const HELM = `${TOOLS}/helm/bin/helm`;
export const CHART = `${PROJECT}charts/allocgc`;

/** Installs or upgrades a release in the namespace `allocgc`, and returns its notes. */
export const helmUpgradeOf =
  (release: string, chart = CHART) =>
  ({ host }: Kubernetes, values: Spec = {}, ...flags: string[]): Promise<string> => {
    const file = host.write(host.file('values.json'), JSON.stringify({ image: AGENT_IMAGE, ...values }));
    const place = ['--namespace', 'allocgc', '--create-namespace'];
    return host.run([HELM, 'upgrade', '--install', release, chart, ...place, '--values', file, ...flags]);
  };

export const helmUpgrade = helmUpgradeOf('allocgc');

/** The folder of the last release's chart. */
export const releasedChart = (): Promise<string> =>
  madeOnce('released-chart', async (folder) => {
    mkdirSync(folder);
    await onMachine(PROJECT, 'git', 'archive', '--output', `${folder}.tar`, `${RELEASED}:charts/allocgc`);
    await onMachine(folder, 'tar', '-xf', `${folder}.tar`);
  });

/** Runs more of Kubernetes' own controllers. */
export async function startControllers({ host, kubeconfig }: Kubernetes, ...names: string[]): Promise<void> {
  const flags = [
    `--kubeconfig=${kubeconfig}`,
    '--leader-elect=false',
    '--secure-port=0',
    `--controllers=${names.join()}`,
  ];
  await host.start('more-controllers', [`${TOOLS}/k8s/bin/kube-controller-manager`, ...flags]);
}

/** Whether RBAC lets a user do something, such as `get leaks`. */
export async function can({ host }: Kubernetes, user: string, request: string): Promise<boolean> {
  const ask = [`${TOOLS}/k8s/bin/kubectl`, 'auth', 'can-i', ...request.split(' '), `--as=${user}`];
  const { stdout, stderr } = await host.attempt(ask);
  if (!/^(yes|no)\b/.test(stdout)) throw new Error(stderr);
  return stdout.startsWith('yes');
}

/** A node that can run the chart, and has its image. */
export async function chartNode(lab: Lab): Promise<Kubernetes> {
  const [host, builder] = [await lab.host(), await lab.host()];
  const dockerd = await startDocker(builder);
  const [cluster, image] = await Promise.all([Kubernetes.startNode(host, builder, true), agentImage(builder)]);
  await dockerd.stop('TERM');
  await host.run(['ctr', '-n', 'k8s.io', 'images', 'import', image]);
  return cluster;
}

/** Gives a host outside the cluster an account of its own, as the manual does. Returns its kubeconfig. */
export async function outsideAgent(cluster: Kubernetes, node: string, namespace = 'allocgc-hosts'): Promise<string> {
  await cluster.kubectl('create', 'serviceaccount', node, '--namespace', namespace);
  return kubeconfigOf(cluster, node, namespace);
}

export async function kubeconfigOf(cluster: Kubernetes, account: string, namespace: string): Promise<string> {
  const token = (await cluster.kubectl('create', 'token', account, '--namespace', namespace)).trim();
  const config = JSON.parse(readFileSync(cluster.kubeconfig, 'utf8'));
  config.users[0].user = { token };
  config.contexts[0].context.namespace = namespace;
  return cluster.host.write(cluster.host.file(`${account}.kubeconfig`), JSON.stringify(config));
}

/** An API server with the chart's CRDs, roles and policy, for agents that run outside it. */
export async function reportingCluster(lab: Lab, values: Spec = {}): Promise<Kubernetes> {
  const cluster = await Kubernetes.startApi(await lab.host());
  await cluster.kubectl('create', 'namespace', 'allocgc-hosts');
  await helmUpgrade(cluster, { agent: { enabled: false }, outsideAgents: { namespace: 'allocgc-hosts' }, ...values });
  await cluster.kubectl('wait', '--for=condition=Established', 'crd', '--all');
  return cluster;
}
