import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { parse } from 'yaml';
import { can, chartNode, helmUpgrade, helmUpgradeOf, releasedChart, startControllers } from '../../lab/chart.ts';
import { attach } from '../../lab/cni.ts';
import { type Kubernetes, POD_NETWORK, webPod } from '../../lab/kubernetes.ts';
import { PROJECT } from '../../lab/lab-host.ts';
import { Objects } from '../../lab/objects.ts';
import { scenario } from '../../lab/scenario.ts';
import { TOOLS } from '../../lab/tools.ts';
import { until } from '../../lab/wait.ts';

const AGENT = 'system:serviceaccount:allocgc:allocgc';
const VALUES = { settings: { grace: '2s', interval: '2s' }, controller: { replicas: 1 } };
const ASSIGNED_UID = 1000680000;

const own = (cluster: Kubernetes, ...args: string[]) => cluster.kubectl('--namespace=allocgc', ...args);
const allowPrivileged = (cluster: Kubernetes, namespace: string) =>
  cluster.kubectl('label', '--overwrite', 'namespace', namespace, 'pod-security.kubernetes.io/enforce=privileged');
const readiness = (cluster: Kubernetes, expected: string) =>
  new Objects(cluster).report(
    cluster.host.name,
    ({
      status: {
        conditions: [ready],
      },
    }) => `${ready.status} ${ready.reason}` === expected,
  );

/** Every namespace is restricted by default, and needs a quota for the system priority classes, as on GKE. */
async function restrict(cluster: Kubernetes): Promise<void> {
  const values = ['system-node-critical', 'system-cluster-critical'];
  const quota = {
    apiVersion: 'apiserver.config.k8s.io/v1',
    kind: 'ResourceQuotaConfiguration',
    limitedResources: [{ resource: 'pods', matchScopes: [{ scopeName: 'PriorityClass', operator: 'In', values }] }],
  };
  const security = {
    apiVersion: 'pod-security.admission.config.k8s.io/v1',
    kind: 'PodSecurityConfiguration',
    defaults: { enforce: 'restricted', 'enforce-version': 'latest' },
  };
  const plugins = [
    { name: 'ResourceQuota', configuration: quota },
    { name: 'PodSecurity', configuration: security },
  ];
  const config = JSON.stringify({ apiVersion: quota.apiVersion, kind: 'AdmissionConfiguration', plugins });
  await cluster.apiServer.stop('KILL');
  const { host } = cluster;
  await cluster.startApiServer({ 'admission-control-config-file': host.write(host.file('admission.json'), config) });
  await startControllers(cluster, 'resourcequota', 'disruption');
}

async function installs(cluster: Kubernetes): Promise<void> {
  const isRefused = (why: string) =>
    until(`the agent's pod is refused: ${why}`, async () =>
      (await own(cluster, 'describe', 'daemonset/allocgc')).includes(why),
    );
  await helmUpgradeOf('allocgc', await releasedChart())(cluster, VALUES);
  await isRefused('violates PodSecurity');
  await until('the controller is admitted', () => own(cluster, 'get', 'pods', '-o', 'name'));
  await allowPrivileged(cluster, 'allocgc');
  await isRefused('insufficient quota to match these scopes');
  expect(await own(cluster, 'get', 'pods', '--selector=app.kubernetes.io/component=agent', '-o', 'name')).toBe('');

  await helmUpgrade(cluster, VALUES, '--wait');
  await readiness(cluster, 'True PassSucceeded');
  expect(await own(cluster, 'get', 'pods', '-o', 'jsonpath={..priorityClassName}')).toBe('system-node-critical');
  await own(cluster, 'wait', 'pdb/allocgc-controller', '--for=jsonpath={.status.expectedPods}=1');
}

async function isScraped({ host, kubeconfig }: Kubernetes): Promise<void> {
  const config = parse(readFileSync(`${PROJECT}deploy/prometheus/scrape.yaml`, 'utf8'));
  config.global = { scrape_interval: '1s' };
  config.scrape_configs[0].kubernetes_sd_configs[0].kubeconfig_file = kubeconfig;
  const prometheus = await host.start('prometheus', [
    `${TOOLS}/prometheus/bin/prometheus`,
    `--config.file=${host.write(host.file('prometheus.json'), JSON.stringify(config))}`,
    `--storage.tsdb.path=${host.file('prometheus')}`,
    '--web.listen-address=127.0.0.1:9090',
  ]);
  await until('both are scraped, under the labels that the alerts use', async () => {
    const { result } = JSON.parse((await host.fetch('http://127.0.0.1:9090/api/v1/query?query=allocgc_info'))!).data;
    expect(result.map(({ metric }) => `${metric.job} ${metric.instance}`).sort()).toEqual([
      `allocgc ${host.name}`,
      'allocgc-controller allocgc-controller',
    ]);
    return true;
  });
  await prometheus.stop('TERM');
}

async function warnsPod(cluster: Kubernetes): Promise<void> {
  const { host } = cluster;
  const objects = new Objects(cluster);
  await cluster.kubectl('create', 'namespace', 'shop');
  await allowPrivileged(cluster, 'shop');
  const { id } = await attach(host, {
    ...POD_NETWORK,
    id: randomBytes(32).toString('hex'),
    ports: [{ hostPort: 8080 }],
  });
  await host.run(['ip', 'netns', 'delete', id]);
  const leak = await objects.leak(`sandbox-${id}`, 'Confirmed Unused');
  await until('the pod is made', () =>
    cluster.apply({ ...webPod('web', 8080), metadata: { name: 'web', namespace: 'shop' } }).then(() => true),
  );
  await cluster.kubectl('wait', '--namespace=shop', 'pod/web', '--for=condition=Ready', '--timeout=120s');
  const warning = new RegExp(`Warning +HostPortTaken .* allocgc +host port 8080 on ${host.name} is taken`);
  await until('the pod is warned', async () =>
    warning.test(await cluster.kubectl('describe', '--namespace=shop', 'pod/web')),
  );
  expect(await host.answer(8080)).toBeUndefined();

  await objects.leak(`sandbox-${id}`, 'Confirmed Unused');
  await objects.say(leak, { hold: true });
  await objects.leak(`sandbox-${id}`, 'Held Unused');
  const select = (fields: string) => cluster.kubectl('get', 'leaks', `--field-selector=${fields}`);
  expect(await select(`spec.node=${host.name},status.phase=Held`)).toMatch(/ Held +Unused +OperatorHold /);
  expect([await select('spec.node=another'), await select('status.phase=Confirmed')]).toEqual(['', '']);
  await objects.say(leak, { hold: false, approved: true });
  await until('the port reaches the pod', async () => (await host.answer(8080)) === 'web');
  await until('each command has its event', async () => {
    expect([...new Set(await objects.events(leak))]).toEqual([
      'Approved',
      'Collected',
      'Confirmed',
      'Held',
      'Released',
    ]);
    return true;
  });
  expect(await own(cluster, 'logs', 'daemonset/allocgc')).not.toContain('reports do not reach');

  const pod = await own(
    cluster,
    'get',
    'pods',
    '--selector=app.kubernetes.io/component=agent',
    '-o',
    'jsonpath={.items[0].metadata.name}',
  );
  const token = await own(
    cluster,
    'create',
    'token',
    'allocgc',
    '--bound-object-kind=Pod',
    `--bound-object-name=${pod}`,
  );
  const create = (reason: string, node: string) => {
    const event = {
      ...{ apiVersion: 'v1', kind: 'Event', metadata: { name: 'web.1', namespace: 'shop' }, reason },
      involvedObject: { kind: 'Pod', name: 'web', namespace: 'shop' },
      source: { component: 'allocgc', host: node },
    };
    return cluster.kubectlWith(
      JSON.stringify(event),
      'create',
      '--dry-run=server',
      `--token=${token.trim()}`,
      '-f',
      '-',
    );
  };
  await create('HostPortTaken', host.name);
  await expect(create('Killing', host.name)).rejects.toThrow('an agent may create events only about');
  await expect(create('HostPortTaken', 'another')).rejects.toThrow('its own node');
}

/** The lab has no OpenShift. A CRD makes the cluster offer its API group, and a patch assigns the user as its SCC would. */
async function runsWithAssignedUser(cluster: Kubernetes): Promise<void> {
  const [group, plural] = ['security.openshift.io', 'securitycontextconstraints'];
  const useScc = `use ${plural}.${group}/privileged --namespace=allocgc`;
  const version = { name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } };
  await cluster.apply({
    ...{ apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' },
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: 'Cluster', names: { plural, kind: 'SecurityContextConstraints' }, versions: [version] },
  });
  await cluster.kubectl('wait', '--for=condition=Established', 'crd', '--all');
  expect(await can(cluster, AGENT, useScc)).toBe(false);
  await helmUpgrade(cluster, VALUES);
  expect([await can(cluster, AGENT, useScc), await can(cluster, `${AGENT}-controller`, useScc)]).toEqual([true, false]);

  const controller = 'deployment/allocgc-controller';
  const asked = await own(cluster, 'get', controller, '-o', 'jsonpath={.spec.template.spec.securityContext}');
  expect(Object.keys(JSON.parse(asked))).toEqual(['runAsNonRoot', 'seccompProfile']);
  const securityContext = { runAsUser: ASSIGNED_UID, fsGroup: ASSIGNED_UID };
  await own(cluster, 'patch', controller, '-p', JSON.stringify({ spec: { template: { spec: { securityContext } } } }));
  await own(cluster, 'rollout', 'status', controller, '--timeout=120s');
  await until('a controller with that user leads', async () => {
    const holder = await own(cluster, 'get', 'lease/allocgc-controller', '-o', 'jsonpath={.spec.holderIdentity}');
    return Number(await own(cluster, 'exec', holder.split('_')[0], '--', 'id', '-u')) === ASSIGNED_UID;
  });
}

async function showsCrashLoop(cluster: Kubernetes): Promise<void> {
  await expect(helmUpgrade(cluster, { ...VALUES, settings: { grace: '2min' } })).rejects.toThrow('/settings/grace');
  await readiness(cluster, 'True PassSucceeded');
  await own(cluster, 'set', 'env', 'daemonset/allocgc', 'ALLOCGC_HEARTBEAT=2min');
  await until('the report says that the agent has stopped', async () =>
    /AgentStopped|AgentCrashed/.test(await cluster.kubectl('get', 'nodereports')),
  );
  const { status } = await readiness(cluster, 'False AgentCrashed');
  const [, command] = /`kubectl (.*)`/.exec(status.conditions[0].message)!;
  await until('its command shows the cause', async () =>
    (await cluster.kubectl(...command.split(' '))).includes('"2min" is not a duration'),
  );
  await own(cluster, 'set', 'env', 'daemonset/allocgc', 'ALLOCGC_HEARTBEAT-');
  await readiness(cluster, 'True PassSucceeded');

  // Without a controller, only the agent itself can say so.
  await own(cluster, 'scale', 'deployment/allocgc-controller', '--replicas=0');
  await own(cluster, 'delete', 'daemonset/allocgc');
  await readiness(cluster, 'False AgentStopped');
}

scenario(
  'the chart installs under Pod Security and a quota on system priority, warns a pod of its taken port, and shows a crash loop',
  async (lab) => {
    const cluster = await chartNode(lab);
    for (const part of [restrict, installs, isScraped, warnsPod, runsWithAssignedUser, showsCrashLoop])
      await part(cluster);
  },
  15,
);
