import { expect } from '@jest/globals';
import { Agent, ALLOCGC, allocgc } from '../../lab/allocgc.ts';
import {
  can,
  CHART,
  HELM,
  helmUpgrade,
  helmUpgradeOf,
  kubeconfigOf,
  outsideAgent,
  releasedChart,
  reportingCluster,
  startControllers,
} from '../../lab/chart.ts';
import { attach } from '../../lab/cni.ts';
import { Kubernetes } from '../../lab/kubernetes.ts';
import { Objects } from '../../lab/objects.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

const account = (name: string) => `system:serviceaccount:default:${name}`;

scenario(
  'view lists leaks and admin approves them, but only when that role is bound in the whole cluster',
  async (lab) => {
    const cluster = await reportingCluster(lab);
    await startControllers(cluster, 'clusterrole-aggregation');
    const { host } = await lab.node();
    const { id } = await attach(host);
    await Agent.start(host, [
      '--grace',
      '1s',
      '--interval',
      '1s',
      '--kubeconfig',
      await outsideAgent(cluster, host.name),
    ]);
    const objects = new Objects(cluster);
    const leak = await objects.leak(id, 'Confirmed Forgotten');

    const bindings = { view: 'view', edit: 'edit', admin: 'admin', tenant: 'admin' };
    for (const [name, role] of Object.entries(bindings)) {
      await cluster.kubectl('create', 'serviceaccount', name);
      const kind = name === 'tenant' ? 'rolebinding' : 'clusterrolebinding';
      await cluster.kubectl('create', kind, `lab-${name}`, `--clusterrole=${role}`, `--serviceaccount=default:${name}`);
    }
    await until(
      'the roles are aggregated',
      async () =>
        (await can(cluster, account('admin'), 'patch leaks -A')) && can(cluster, account('edit'), 'list leaks -A'),
    );
    const requests = ['list leaks', 'patch leaks', 'delete leaks', 'patch nodereports', 'patch fleetcontrols'];
    const allowed = async (name: string) => {
      const answers = await Promise.all(requests.map((request) => can(cluster, account(name), `${request} -A`)));
      return requests.filter((_, i) => answers[i]);
    };
    const found: Record<string, string[]> = {};
    for (const name of Object.keys(bindings)) found[name] = await allowed(name);
    expect(found).toEqual({
      view: ['list leaks'],
      edit: ['list leaks'],
      admin: ['list leaks', 'patch leaks'],
      tenant: [],
    });

    const as = async (name: string) => ['--kubeconfig', await kubeconfigOf(cluster, name, 'default')];
    const approval = ['patch', 'leak', leak.metadata.name, '--type=merge', '-p', '{"spec":{"approved":true}}'];
    for (const name of ['view', 'tenant'])
      await expect(cluster.kubectl(...(await as(name)), ...approval)).rejects.toThrow('forbidden');
    for (const command of [['nodes'], ['explain', '--fleet', id]])
      expect(await allocgc(cluster.host, [...command, ...(await as('view'))])).toMatchObject({ status: 0 });
    expect(await allocgc(cluster.host, ['approve', '--fleet', id, ...(await as('admin'))])).toMatchObject({
      status: 0,
    });
    await objects.leak(id, 'Collected Forgotten');
    const approved = new RegExp(`Approved .* approved by .*${account('admin')}`);
    await until('the approval names who gave it', async () =>
      approved.test(await cluster.kubectl('describe', 'leak', leak.metadata.name)),
    );

    await helmUpgrade(cluster, { rbac: { aggregateToAdmin: false } });
    await until('admin can only list', async () => (await allowed('admin')).join() === 'list leaks');
  },
  8,
);

scenario(
  'an upgrade gives no right to delete attachments, and a release of another name takes over the objects',
  async (lab) => {
    const cluster = await Kubernetes.startApi(await lab.host());
    const { host } = cluster;
    const objects = new Objects(cluster);
    const verbs = ['list', 'get', 'delete', 'update', 'patch'];
    const onAttachments = async () => {
      const user = 'system:serviceaccount:allocgc:allocgc-controller';
      const answers = await Promise.all(verbs.map((verb) => can(cluster, user, `${verb} volumeattachments -A`)));
      return verbs.filter((_, i) => answers[i]);
    };
    await helmUpgradeOf('allocgc', await releasedChart())(cluster, {
      settings: { grace: '1m 30s', collect: 'Default, directory' },
    });
    for (const flag of ['--reuse-values', '--reset-then-reuse-values']) {
      await helmUpgrade(cluster, {}, flag);
      expect(await onAttachments()).toEqual(['list']);
    }
    await helmUpgrade(cluster, { controller: { deleteVolumeAttachments: true } });
    expect(await onAttachments()).toEqual(['list', 'get', 'delete']);

    const runController = async (name: string) => {
      const variable = 'jsonpath={..env[?(@.name=="ALLOCGC_LEASE_NAME")].value}';
      const leaseName = await cluster.kubectl('get', 'deployment', name, '--namespace=allocgc', '-o', variable);
      const flags = [
        '--interval=1s',
        `--lease-name=${leaseName}`,
        `--kubeconfig=${await kubeconfigOf(cluster, name, 'allocgc')}`,
      ];
      return host.start(name, [...ALLOCGC, 'controller', ...flags]);
    };
    const first = await runController('allocgc-controller');
    await objects.say(await objects.report('allocgc-controller'), { paused: true });
    const before = await objects.report('allocgc-controller', ({ status }) => status.paused);
    await first.stop('TERM');
    await host.run([HELM, 'uninstall', 'allocgc', '--namespace=allocgc']);

    const renamed = helmUpgradeOf('cleanup');
    const values = { controller: { leaseName: 'allocgc-controller' } };
    await expect(renamed(cluster, values)).rejects.toThrow('invalid ownership metadata');
    await renamed(cluster, values, '--take-ownership');
    await renamed(cluster, values);
    await runController('cleanup-allocgc-controller');
    const after = await objects.report(
      'allocgc-controller',
      ({ status }) => status.heartbeat > before.status.heartbeat,
    );
    expect(after.status.paused).toBe(true);

    // The manual's way for a Helm that lacks that flag.
    await host.run([HELM, 'uninstall', 'cleanup', '--namespace=allocgc']);
    const annotations = ['meta.helm.sh/release-name=third', 'meta.helm.sh/release-namespace=allocgc'];
    await cluster.kubectl(
      'annotate',
      '--overwrite',
      'crd',
      '--selector=app.kubernetes.io/name=allocgc',
      ...annotations,
    );
    await helmUpgradeOf('third')(cluster, values);
  },
  8,
);

scenario('the chart installs on an API server that has no selectable fields', async (lab) => {
  const cluster = await Kubernetes.startApi(await lab.host(), 'k8s-1.29');
  const crds = ['-f', `${CHART}/generated/crds`];
  await expect(cluster.kubectl('create', '--dry-run=server', ...crds)).rejects.toThrow('selectableFields');
  await cluster.kubectl('create', '--dry-run=server', '--validate=false', ...crds);
  await helmUpgrade(cluster, { admissionPolicy: { enabled: false } });
  await cluster.kubectl('wait', '--for=condition=Established', 'crd', '--all');
  expect(await cluster.kubectl('get', 'leaks', '--selector=allocgc.dev/phase=Held')).toBe('');
  await expect(cluster.kubectl('get', 'leaks', '--field-selector=status.phase=Held')).rejects.toThrow('not supported');
});
