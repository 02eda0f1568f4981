import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { AGENT_POLICY } from '../../../pkg/source/nomad/policy.ts';
import { parse, parseAllDocuments } from 'yaml';
import { Agent, allocgc } from '../../lab/allocgc.ts';
import { CHART, chartNode, HELM, helmUpgrade, kubeconfigOf, outsideAgent, reportingCluster } from '../../lab/chart.ts';
import { attach } from '../../lab/cni.ts';
import { startDocker } from '../../lab/docker.ts';
import { inventory, kindsLeft } from '../../lab/inventory.ts';
import { webPod } from '../../lab/kubernetes.ts';
import { Nomad } from '../../lab/nomad.ts';
import { Objects } from '../../lab/objects.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

const IMAGE = '--set=image.repository=allocgc';
const EXTRAS = '--set=podMonitor.enabled=true,prometheusRule.enabled=true,dashboard.enabled=true';
const helm = (...args: string[]) => spawnSync(HELM, args, { encoding: 'utf8' });
const rendered = (...flags: string[]) =>
  parseAllDocuments(execFileSync(HELM, ['template', CHART, IMAGE, ...flags], { encoding: 'utf8' })).map((one) =>
    one.toJS(),
  );

test('helm lint --strict passes, with the defaults and with everything turned on', () => {
  for (const flags of [[], [IMAGE], [IMAGE, EXTRAS, '--set=verdictAccount.enabled=true,enforceOn.a=b']]) {
    expect(helm('lint', '--strict', CHART, ...flags)).toMatchObject({ status: 0 });
  }
});

test.each([
  ['mod=enforce', "'mod'"],
  ['mode=enforcing', 'mode'],
  ['nomad.tokenSecret.nam=x', "'nam'"],
  ['settings.graze=1m', "'graze'"],
  ['settings.reporter=nomad', "'reporter'"],
  ['settings.fleetNamespace=x', "'fleetNamespace'"],
  ['agent.resources.limit.memory=1Gi', "'limit'"],
  ['image.repository=', 'set image.repository'],
])('the chart refuses %s', (value, named) => {
  expect(helm('template', CHART, IMAGE, `--set=${value}`)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining(named),
  });
});

test("the chart's rule and dashboard are those of deploy/, with the runbooks' address filled in", () => {
  const objects = rendered(EXTRAS, '--set=prometheusRule.docsUrl=https://example.org/manual/');
  const alerts = readFileSync('deploy/prometheus/alerts.yaml', 'utf8');
  expect(objects.find(({ kind }) => kind === 'PrometheusRule').spec).toEqual(
    parse(alerts.replaceAll('{{ or $externalLabels.allocgc_docs "docs" }}', 'https://example.org/manual')),
  );
  expect(objects.find(({ kind }) => kind === 'ConfigMap').data['allocgc.json']).toBe(
    readFileSync('deploy/grafana/dashboard.json', 'utf8'),
  );
});

scenario(
  "no agent can change the fleet's pause or brake, and the controller can only engage the brake",
  async (lab) => {
    const cluster = await reportingCluster(lab);
    const agent = await outsideAgent(cluster, 'worker');
    const controller = await kubeconfigOf(cluster, 'allocgc-controller', 'allocgc');
    const create = (as: string, spec: object, name = 'default', ...flags: string[]) =>
      cluster.kubectlWith(
        JSON.stringify({ apiVersion: 'allocgc.dev/v1alpha1', kind: 'FleetControl', metadata: { name }, spec }),
        ...['--kubeconfig', as, 'create', '-f', '-', ...flags],
      );
    const patch = (as: string, spec: object) =>
      cluster.kubectl(
        '--kubeconfig',
        as,
        'patch',
        'fleetcontrol/default',
        '--type=merge',
        '-p',
        JSON.stringify({ spec }),
      );
    const remove = (as: string) => cluster.kubectl('--kubeconfig', as, 'delete', 'fleetcontrol/default');
    const noted = { at: '2026-01-01T00:00:00Z', by: 'someone' };
    const later = { at: '2026-01-02T00:00:00Z' };
    const [notAgents, onlyBrake] = ['an agent may not change', 'the controller may only engage'];

    await expect(create(agent, {})).rejects.toThrow('cannot create resource "fleetcontrols"');
    // With too wide a role, only the admission policy is left to refuse.
    await cluster.kubectl('create', 'clusterrole', 'wide', '--verb=*', '--resource=fleetcontrols.allocgc.dev');
    const wide = ['--clusterrole=wide', '--serviceaccount=allocgc-hosts:worker'];
    await cluster.kubectl('create', 'clusterrolebinding', 'wide', ...wide);
    await until('the policy is in force', () =>
      create(agent, {}, 'default', '--dry-run=server').then(
        () => false,
        (error: Error) => error.message.includes(notAgents),
      ),
    );

    await expect(create(controller, {}, 'other')).rejects.toThrow(onlyBrake);
    await expect(create(controller, { paused: false })).rejects.toThrow(onlyBrake);
    await create(controller, {});
    await expect(patch(controller, { braked: true })).rejects.toThrow(onlyBrake);
    await expect(patch(controller, { braked: true, brake: noted, paused: true })).rejects.toThrow(onlyBrake);
    await patch(controller, { braked: true, brake: noted });
    await patch(cluster.kubeconfig, { paused: true, pause: noted, braked: false });
    await patch(controller, { braked: true, brake: later });

    await cluster.kubectl(
      'create',
      'clusterrolebinding',
      'wider',
      wide[0],
      '--serviceaccount=allocgc:allocgc-controller',
    );
    for (const spec of [{ braked: false }, { braked: null }, { paused: false }, { paused: null }, { pause: later }]) {
      await expect(patch(controller, spec)).rejects.toThrow(onlyBrake);
      await expect(patch(agent, spec)).rejects.toThrow(notAgents);
    }
    await expect(remove(controller)).rejects.toThrow(onlyBrake);
    await expect(remove(agent)).rejects.toThrow(notAgents);
    expect(JSON.parse(await cluster.kubectl('get', 'fleetcontrol/default', '-o', 'jsonpath={.spec}'))).toEqual({
      paused: true,
      pause: noted,
      braked: true,
      brake: { ...noted, ...later },
    });
  },
);

scenario("the operators' role is bound to nobody, and is enough for the commands with --fleet", async (lab) => {
  const cluster = await reportingCluster(lab);
  const { host } = await lab.node();
  const { id } = await attach(host);
  const kubeconfig = await outsideAgent(cluster, host.name);
  await Agent.start(host, ['--grace', '1s', '--interval', '1s', '--kubeconfig', kubeconfig]);
  const objects = new Objects(cluster);
  await objects.leak(id, 'Confirmed Forgotten');
  const bound = await cluster.kubectl('get', 'clusterrolebindings', '-o', 'jsonpath={..roleRef.name}');
  expect(bound).not.toContain('allocgc-operator');

  await cluster.kubectl('create', 'serviceaccount', 'operator');
  await cluster.kubectl(
    'create',
    'clusterrolebinding',
    'operator',
    '--clusterrole=allocgc-operator',
    '--serviceaccount=default:operator',
  );
  const operator = ['--kubeconfig', await kubeconfigOf(cluster, 'operator', 'default')];
  const succeeds = async (...args: string[]) =>
    expect({ args, ...(await allocgc(cluster.host, [...args, ...operator])) }).toMatchObject({ args, status: 0 });
  await succeeds('nodes');
  for (const command of ['get', 'explain', 'hold', 'release']) await succeeds(command, '--fleet', id);
  for (const scope of [[], ['--node', host.name]]) {
    for (const command of ['pause', 'resume']) await succeeds(command, '--fleet', ...scope);
  }
  await objects.leak(id, 'Confirmed Forgotten');
  await succeeds('approve', '--fleet', id);
  await objects.leak(id, 'Collected Forgotten');
  await expect(cluster.kubectl(...operator, 'delete', 'fleetcontrol/default')).rejects.toThrow('cannot delete');
});

scenario(
  "the chart's pod heals lost state and a failed restore on its host, an upgrade keeps the ledger, and uninstalling harms nothing",
  async (lab) => {
    const cluster = await chartNode(lab);
    const { host } = cluster;
    const objects = new Objects(cluster);
    const own = (...args: string[]) => cluster.kubectl('--namespace', 'allocgc', ...args);
    await startDocker(host);
    await host.run(['iptables', '-I', 'FORWARD', '-o', 'cni0', '-j', 'ACCEPT']);
    const nomad = await new Nomad(host, { secure: true }).start();
    const lost = await nomad.runWeb('lost', 8082);
    await cluster.place(webPod('bystander', 8081));

    await cluster.kubectl('create', 'namespace', 'allocgc');
    const secret = async (name: string) => ({ stringData: { token: await nomad.tokenFor(name, AGENT_POLICY) } });
    const first = await secret('first');
    await own('create', 'secret', 'generic', 'token', `--from-literal=token=${first.stringData.token}`);
    const { NOMAD_CACERT, NOMAD_CLIENT_CERT, NOMAD_CLIENT_KEY } = nomad.tlsEnv;
    const files = `--from-file=ca.crt=${NOMAD_CACERT},tls.crt=${NOMAD_CLIENT_CERT},tls.key=${NOMAD_CLIENT_KEY}`;
    await own('create', 'secret', 'generic', 'tls', files);
    await own(
      'create',
      'secret',
      'generic',
      'controller',
      `--from-literal=token=${(await secret('own')).stringData.token}`,
    );
    const values = {
      nomad: { address: 'https://$(HOST_IP):4646', tokenSecret: { name: 'token' }, tlsSecret: { name: 'tls' } },
      settings: { grace: '2s', interval: '2s' },
    };
    expect(await helmUpgrade(cluster, values, '--wait')).toContain('kubectl get leaks');
    const report = await objects.report(host.name, ({ status }) => status.conditions[0].status === 'True');
    expect(report.status).toMatchObject({ mode: 'report', sources: ['nomad', 'kubernetes'], counts: { leaks: 0 } });
    const [{ spec }] = JSON.parse(
      await own('get', 'pods', '-l', 'app.kubernetes.io/component=agent', '-o', 'json'),
    ).items;
    expect([spec.serviceAccountName, spec.volumes.flatMap((one) => one.hostPath?.path ?? [])]).toEqual([
      'allocgc',
      ['/var/lib/allocgc'],
    ]);
    const controller = await objects.report('allocgc-controller');
    expect(controller.status).toMatchObject({ sources: ['kubernetes'], blind: [] });
    const visitor = await lab.host();
    expect(await visitor.fetch(`http://${host.ip}:9753/metrics`)).toContain('allocgc_leaks');
    expect(await visitor.fetch(`http://${host.ip}:9753/leaks`)).toBeUndefined();
    expect(await host.fetch('http://127.0.0.1:9753/leaks')).toContain('"List"');

    const examined = await own('exec', 'daemonset/allocgc', '--', 'allocgc', 'doctor');
    expect(examined).toMatch(/^ok +reporting/m);
    expect(examined).not.toMatch(/^(warning|failed)/m);

    const { id: kept } = await attach(host);
    const leak = await objects.leak(kept, 'Confirmed Forgotten');
    await own('exec', 'daemonset/allocgc', '--', 'allocgc', 'hold', kept);
    const held = await inventory(host, kept);
    await cluster.kubectl('label', 'node', host.name, 'first=true');
    await helmUpgrade(
      cluster,
      {
        ...values,
        enforceOn: { first: 'true' },
        controller: { replicas: 1, nomad: { tokenSecret: { name: 'controller' } } },
      },
      '--wait',
    );
    await objects.report(
      'allocgc-controller',
      ({ status }) => status.sources.includes('nomad') && !status.blind.length,
    );
    await objects.report(host.name, ({ status }) => status.mode === 'enforce');
    expect((await objects.leak(kept, 'Held Forgotten')).status.firstSeen).toBe(leak.status.firstSeen);

    // The token rotates, and the pod is not restarted. Touching a pod makes the kubelet refresh its files now.
    await own('patch', 'secret', 'token', '-p', JSON.stringify(await secret('second')));
    await nomad.api('DELETE', '/v1/acl/policy/first');
    await own('annotate', 'pods', '--all', 'touched=yes');
    expect(await kindsLeft(host, lost)).toEqual(['containers', 'rules', 'leases', 'caches', 'processes']);
    await nomad.orphan({ lost });
    await until('nothing of it is left', async () => (await kindsLeft(host, lost)).length === 0, 150);
    expect(readFileSync(host.at('/var/lib/allocgc/audit.log'), 'utf8')).toContain(`httpd-${lost}`);

    const old = await nomad.runWeb('web', 8080);
    await nomad.failRestore(old);
    expect(await kindsLeft(host, old)).toEqual(expect.arrayContaining(['rules', 'leases']));
    const replacement = await nomad.awaitAllocation('web', 'running', old);
    await objects.leak(old, 'Collected Terminated', undefined, 150);
    await until('the port reaches the replacement', async () => (await host.answer(8080)) === replacement);
    expect([await kindsLeft(host, old), await inventory(host, kept)]).toEqual([[], held]);
    expect(await own('get', 'pods', '-o', 'jsonpath={..restartCount}')).toMatch(/^[0 ]+$/);

    const live = await inventory(host, replacement);
    await host.run([HELM, 'uninstall', 'allocgc', '--namespace', 'allocgc', '--wait']);
    await until('the pod has gone', async () => (await own('get', 'pods', '-o', 'name')) === '');
    expect([await host.answer(8080), await host.answer(8081), await inventory(host, replacement)]).toEqual([
      replacement,
      'bystander',
      live,
    ]);
    // The directory of the lost allocation is not collected by default, and has an object of its own.
    expect((await objects.leaks()).map(({ spec, status }) => `${spec.owner.id} ${status.phase}`).sort()).toEqual(
      [`${kept} Held`, `${lost} Collected`, `${lost} Reported`, `${old} Collected`].sort(),
    );
    expect(host.exists('/var/lib/allocgc/ledger.json')).toBe(true);
  },
  12,
);
