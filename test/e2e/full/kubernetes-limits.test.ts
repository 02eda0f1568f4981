import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { grpcService } from '../../../pkg/collector/grpc.ts';
import { Agent, scan, sweep } from '../../lab/allocgc.ts';
import { IMAGE } from '../../lab/docker.ts';
import { Kubernetes, USUAL_SOCKET, webPod } from '../../lab/kubernetes.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

const runtime = grpcService(new URL('../../lab/cri-bulk.proto', import.meta.url), 'runtime.v1.RuntimeService');
/** 19 of these are above 16 MiB. */
const annotations = { padding: 'x'.repeat(900_000) };
const HOST_NETWORK = { security: { namespaces: { network: 2 } } };

/** The API server then serves one request of this account at a time, and answers the others with 429. */
const jail = (account: string) =>
  [
    {
      kind: 'PriorityLevelConfiguration',
      spec: {
        type: 'Limited',
        limited: { nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: { type: 'Reject' } },
      },
    },
    {
      kind: 'FlowSchema',
      spec: {
        matchingPrecedence: 10,
        priorityLevelConfiguration: { name: 'jail' },
        rules: [
          {
            subjects: [{ kind: 'ServiceAccount', serviceAccount: { name: account, namespace: 'default' } }],
            resourceRules: [
              { verbs: ['*'], apiGroups: ['*'], resources: ['*'], namespaces: ['*'], clusterScope: true },
            ],
          },
        ],
      },
    },
  ].map((object) => ({ apiVersion: 'flowcontrol.apiserver.k8s.io/v1', metadata: { name: 'jail' }, ...object }));

scenario(
  'lists that containerd refuses to send are read in parts, and an API server that asks for a wait gets it',
  async (lab) => {
    const host = await lab.host();
    const cluster = await Kubernetes.startNode(host, await lab.host());
    await cluster.place(webPod('web', 8080));
    await until('the pod answers', async () => (await host.answer(8080)) === 'web', 180);
    await cluster.kubelet.stop('KILL');

    const call = (method: string, request: object) =>
      runtime({ socket: host.at(USUAL_SOCKET), method, request, timeoutMs: 60_000 }) as Promise<{ id: string }>;
    const made: string[] = [];
    const addDeadPods = async (count: number) => {
      for (let i = 0; i < count; i++) {
        const pod = {
          metadata: { name: `dead${made.length}`, uid: randomUUID(), namespace: 'default' },
          linux: HOST_NETWORK,
        };
        const { id } = await call('RunPodSandbox', { config: { ...pod, annotations } });
        const config = { metadata: { name: 'main' }, image: { name: IMAGE }, annotations };
        made.push(id, (await call('CreateContainer', { sandbox: id, config, pod })).id);
        await call('StopPodSandbox', { id });
      }
    };
    await addDeadPods(22);
    for (const method of ['ListPodSandbox', 'ListContainers'])
      await expect(call(method, {})).rejects.toThrow('larger than max');
    const { leaks, status } = await scan(host);
    const found = leaks.flatMap((leak) => leak.status.resources.map(({ id }) => id));
    expect([status, found.sort()]).toEqual([2, made.sort()]);
    const swept = await sweep(
      host,
      leaks.map(({ spec }) => spec.owner.id),
    );
    expect([swept.status, (await scan(host)).leaks, await host.answer(8080)]).toEqual([0, [], 'web']);
    await call('ListPodSandbox', {});

    await cluster.kubectl('create', 'serviceaccount', 'agent');
    await cluster.kubectl(
      'create',
      'clusterrolebinding',
      'agent',
      '--clusterrole=cluster-admin',
      '--serviceaccount=default:agent',
    );
    const config = JSON.parse(readFileSync(cluster.kubeconfig, 'utf8'));
    const token = (config.users[0].user.token = (await cluster.kubectl('create', 'token', 'agent')).trim());
    const env = { KUBECONFIG: host.write(host.file('agent.kubeconfig'), JSON.stringify(config), 0o600) };
    const agent = await Agent.start(host, undefined, { env });
    await cluster.apply(...jail('agent'));
    const curl = ['curl', '-s', '--cacert', host.file('pki/apiserver.crt'), '--oauth2-bearer', token];
    const url = `https://${host.ip}:6443/api/v1/namespaces/default/configmaps`;
    // A request whose body does not come takes that one place.
    const slow = [...curl, '-X', 'POST', '-H', 'Content-Type: application/json', '-T', '-', url];
    await host.start('slow', ['sh', '-c', 'while :; do sleep 30 | "$@"; done', 'sh', ...slow]);
    await until('it is refused', () => agent.metric('blind', 'reason="RateLimited"'));

    // The server asks for a longer wait as its refusals go on.
    const waitOf = async () => {
      const { stdout } = await host.attempt(['curl', '-s', 'http://127.0.0.1:9753/readyz']);
      return Number(/next (\d+)s/.exec(stdout)?.[1]);
    };
    const refusals = async () =>
      /^apiserver_flowcontrol_rejected_requests_total\{.*jail.* (\d+)$/m.exec(
        await cluster.kubectl('get', '--raw', '/metrics'),
      )![1];
    const before = await until('the wait is long', async () => {
      await host.attempt([...curl, `${url}?try=[1-100]`]);
      return (await waitOf()) >= 15 && refusals();
    });
    await agent.passes(3);
    expect([await refusals(), (await waitOf()) > 0]).toEqual([before, true]);
    await cluster.kubectl('delete', 'flowschema', 'jail');
    await until('it is ready again', () => agent.get('/readyz'));
  },
  8,
);
