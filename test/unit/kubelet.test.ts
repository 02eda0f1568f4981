// How the kubelet's settings are read, and what its runtime and its CSI plugins are told.
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, describe, expect, test } from '@jest/globals';
import { parseCache } from '../../pkg/collector/cni-cache/cni-cache.ts';
import { cri } from '../../pkg/collector/cri/cri.ts';
import { csiCollector } from '../../pkg/collector/csi/csi.ts';
import { systemClock } from '../../pkg/host/clock.ts';
import { hostAt } from '../../pkg/host/host.ts';
import { observe } from '../../pkg/reconcile/observe.ts';
import { kubeletCsiLayout } from '../../pkg/source/kubernetes/csi-layout.ts';
import { settingsOf } from '../../pkg/source/kubernetes/kubelet-settings.ts';

const { Server, ServerCredentials, status } = createRequire(import.meta.url)('@grpc/grpc-js');
const scratch = mkdtempSync(join(tmpdir(), 'allocgc-'));
const servers: { forceShutdown(): void }[] = [];
afterAll(() => {
  for (const server of servers) server.forceShutdown();
  rmSync(scratch, { recursive: true });
});

describe("the kubelet's socket", () => {
  const config = (name: string) => `kind: KubeletConfiguration\ncontainerRuntimeEndpoint: unix:///${name}.sock`;
  const FILES: Record<string, string> = {
    '/config.yaml': `${config('file')}\nruntimeRequestTimeout: 15m0s`,
    '/plain.json': '{"kind": "KubeletConfiguration"}',
    '/broken.yaml': 'containerRuntimeEndpoint: [',
    '/d/10.conf': config('first'),
    '/d/20.conf': config('last'),
    '/d/30.conf': 'maxPods: 5',
    '/d/40.conf.old': config('ignored'),
    '/args/kubelet':
      '#--root-dir=/old\n--root-dir=${SNAP_COMMON}/kubelet\n--container-runtime-endpoint "$SNAP_COMMON/c.sock"\n',
    '/k3s/agent/etc/kubelet.conf.d/00-k3s-defaults.conf': config('k3s'),
    '/k3s.yaml': 'container-runtime-endpoint: /crio.sock\nkubelet-arg: [root-dir=/data]',
  };
  const settings = (command: string) =>
    settingsOf({
      program: command.split(' ')[0],
      words: command.split(' '),
      variable: (name) => (name === 'SNAP_COMMON' ? '/snap' : undefined),
      read: (path) => FILES[path],
      filesIn: (directory) => Object.keys(FILES).filter((path) => path.startsWith(`${directory}/`)),
    });

  test.each([
    ['kubelet --config /config.yaml', { criEndpoint: 'unix:///file.sock', requestTimeoutMs: 900_000 }],
    ['kubelet --config=/config.yaml --config-dir=/d', { criEndpoint: 'unix:///last.sock' }],
    ['kubelet --config-dir=/d --container-runtime-endpoint=/flag.sock', { criEndpoint: '/flag.sock' }],
    ['kubelet --config=/plain.json --root-dir /k', { criEndpoint: '/run/containerd/containerd.sock', root: '/k' }],
    ['kubelet --config=/gone.yaml', { criEndpoint: undefined }],
    ['kubelite --kubelet-args-file=/args/kubelet', { criEndpoint: '/snap/c.sock', root: '/snap/kubelet' }],
    ['k3s server', { criEndpoint: undefined }],
    ['k3s agent --data-dir /k3s --kubelet-arg=root-dir=/k', { criEndpoint: 'unix:///k3s.sock', root: '/k' }],
    ['k3s server --config /k3s.yaml', { criEndpoint: '/crio.sock', root: '/data' }],
  ])('is read from `%s`', (command, expected) => expect(settings(command)).toMatchObject(expected));

  test('is not guessed when a config file cannot be understood', () => {
    expect(() => settings('kubelet --config=/broken.yaml')).toThrow('config file /broken.yaml');
  });
});

/** A gRPC server that keeps the bytes of each request, and answers with an empty message or with `failure`. */
async function standIn(name: string, ...methods: string[]) {
  const peer = { socket: join(scratch, name), requests: [] as Buffer[], failure: undefined as object | undefined };
  const server = new Server();
  const same = (bytes: Buffer) => bytes;
  const answer = ({ request }: { request: Buffer }, done: (error: unknown, reply: Buffer) => void) => {
    peer.requests.push(request);
    done(peer.failure, Buffer.alloc(0));
  };
  for (const method of methods) server.register(method, answer, same, same, 'unary');
  await new Promise((bound) => server.bindAsync(`unix://${peer.socket}`, ServerCredentials.createInsecure(), bound));
  servers.push(server);
  return peer;
}

const { signal } = new AbortController();

test("the runtime is told a container's real stop timeout, in seconds", async () => {
  const runtime = await standIn(
    'cri.sock',
    ...['Status', 'StopContainer'].map((name) => `/runtime.v1.RuntimeService/${name}`),
  );
  const { containers, networks } = cri(hostAt(''), () => runtime.socket);
  await observe([networks], systemClock);
  await containers.kill!({ id: 'c', stopTimeoutMs: 45_000 } as never, undefined, signal);
  // Field 1 is the ID, and field 2 the timeout.
  expect([...runtime.requests.at(-1)!]).toEqual([0x0a, 1, 'c'.charCodeAt(0), 0x10, 45]);
}, 30_000);

test('rule 12: the record of an unmounted staging path goes only when its plugin has answered, and nobody needs it', async () => {
  const plugin = await standIn('csi.sock', '/csi.v1.Node/NodeUnstageVolume');
  const record = join(scratch, 'plugins/kubernetes.io/csi/disks/hash/vol_data.json');
  mkdirSync(join(dirname(record), 'globalmount'), { recursive: true });
  writeFileSync(record, '{"driverName":"disks","volumeHandle":"v"}');
  const volumes = csiCollector(hostAt(''), kubeletCsiLayout(scratch));
  const [path] = (await observe([volumes], systemClock)).of(volumes);
  const call = { socket: plugin.socket, volumeId: 'v', path: path.id };
  const remove = (keepsRecord: boolean) =>
    volumes.remove([{ ...path, call, keepsRecord }], { signal, isShared: () => false })[0];

  plugin.failure = { code: status.INTERNAL, details: 'the session is busy' };
  await expect(remove(false)).rejects.toThrow('the session is busy');
  plugin.failure = undefined;
  await remove(true);
  expect([plugin.requests.length, existsSync(record)]).toEqual([2, true]);
  plugin.failure = { code: status.NOT_FOUND, details: 'no such volume' };
  await remove(false);
  expect(existsSync(dirname(record))).toBe(false);
}, 30_000);

test('an inline volume is data, since its plugin deletes it', async () => {
  const root = join(scratch, 'inline');
  for (const volumeLifecycleMode of ['Ephemeral', 'Persistent']) {
    const directory = join(root, 'pods/uid/volumes/kubernetes.io~csi', volumeLifecycleMode);
    mkdirSync(directory, { recursive: true });
    writeFileSync(
      join(directory, 'vol_data.json'),
      JSON.stringify({ driverName: 'd', volumeHandle: 'v', volumeLifecycleMode }),
    );
  }
  const volumes = csiCollector(hostAt(''), kubeletCsiLayout(root));
  expect((await observe([volumes], systemClock)).of(volumes).map(({ data }) => data)).toEqual([true, false]);
});

test("a pod's CNI result names the pod, and the backend of its portmap plugin", () => {
  const resultWith = (...plugins: object[]) => {
    const names = { kind: 'cniCacheV1', containerId: 's', networkName: 'pods', ifName: 'eth0' };
    const cniArgs = Object.entries({ K8S_POD_UID: 'uid', K8S_POD_NAME: 'web', K8S_POD_NAMESPACE: 'shop' });
    return parseCache('pods-s-eth0', JSON.stringify({ ...names, cniArgs, config: btoa(JSON.stringify({ plugins })) }));
  };
  expect(resultWith({ type: 'cilium-cni' })).toMatchObject({
    pod: { uid: 'uid', name: 'web', namespace: 'shop' },
    portmap: undefined,
  });
  expect(resultWith({ type: 'bridge' }, { type: 'portmap' })?.portmap).toBe('iptables');
  expect(resultWith({ type: 'portmap', backend: 'nftables' })?.portmap).toBe('nftables');
});
