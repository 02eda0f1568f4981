import { createHash } from 'node:crypto';
import { describe, expect, test } from '@jest/globals';
import { podCgroupParents } from '../../../../pkg/source/kubernetes/cgroups.ts';
import { namespaceHolder } from '../../../../pkg/source/nomad/containers.ts';
import {
  A,
  B,
  C,
  cache,
  DEAD_KUBELET,
  type Given,
  judge,
  listed,
  mount,
  namespace,
  node,
  process,
  published,
  record,
  ROOT,
  rules,
  S,
  staging,
  STAGED,
  T,
} from './given.ts';

const MINUTE = 60_000;
const kindsOf = async (given: Given) => (await judge(given)).of(A).resources.map(({ kind }) => kind);

describe("a deleted pod's directory", () => {
  const COPY = 'volumes/kubernetes.io~configmap/c/..data';
  const directories = (contents = {}) => [
    {
      kind: 'pod-directory',
      id: `${ROOT}/pods/${A}`,
      uid: A,
      contents: () => ({ own: [COPY], others: [], hasMount: false, ...contents }),
    },
  ];

  test.each<[string, Given, string[]]>([
    ['goes when a file of a volume stops the kubelet', { directories: directories() }, ['pod-directory']],
    ['is left to a live kubelet that nothing stops', { directories: directories({ own: ['etc-hosts'] }) }, []],
    [
      'goes without a kubelet',
      { directories: directories({ own: ['etc-hosts'] }), kubelet: DEAD_KUBELET },
      ['pod-directory'],
    ],
    ['stays above a mount', { directories: directories({ hasMount: true }) }, []],
    ["stays with a user's file", { directories: directories({ others: ['file'] }) }, []],
    [
      'waits for its volumes',
      { directories: directories(), volumes: [published(A, { mounted: false })] },
      ['csi-mount'],
    ],
    ['is no leak while the pod is on record', { directories: directories(), records: [record(A, 'Pending')] }, []],
  ])('%s', async (_, given, kinds) => expect(await kindsOf(given)).toEqual(kinds));

  test("is a static pod's when a mirror names its UID", async () => {
    const mirror = record(B, 'Pending', undefined, {}, { annotations: { 'kubernetes.io/config.mirror': A } });
    expect((await judge({ directories: directories(), records: [mirror] })).leaks).toEqual([]);
  });

  test("is reported with a user's file, once the kubelet has had its turn", async () => {
    const given = { directories: directories({ others: ["volumes/kubernetes.io~empty-dir/tmp/it's/deep"] }) };
    const command = `mv -- '${ROOT}/pods/${A}/volumes/kubernetes.io~empty-dir/tmp/it'\\''s' "$(mktemp -d -p ${ROOT})"`;
    expect((await judge(given)).findings).toEqual([
      { id: `${A}/directory`, reason: 'DirectoryNotEmpty', message: expect.stringContaining(command) },
    ]);
    expect((await judge({ ...given, containers: [listed(A, S, 'stopped')] })).findings).toEqual([]);
  });

  test('is reported while the kubelet needs the record in it', async () => {
    const volumes = [published(A, { mounted: false, writtenAt: 5000 })];
    const { findings } = await judge({ directories: directories(), volumes });
    expect(findings).toMatchObject([
      { message: expect.stringContaining('the kubelet may still need its vol_data.json') },
    ]);
  });

  test("a volume's path with a user's file in it is never a leak's", async () => {
    const unmounted = { mounted: false, stranger: '/file' };
    const { of, leaks, findings } = await judge({ volumes: [published(A, unmounted), staging(unmounted)] });
    expect([of(A).verdict, leaks]).toMatchObject([{ spare: of(A).resources }, [A]]);
    expect(findings).toMatchObject([{ id: STAGED, reason: 'DirectoryNotEmpty' }]);
  });
});

describe("a pod's cgroup", () => {
  const path = `/kubepods.slice/kubepods-pod${A.replaceAll('-', '_')}.slice`;
  const cgroups = [{ kind: 'cgroup', id: path, path }];

  test('is a leak only without a record, and waits for any process in it', async () => {
    expect(await kindsOf({ cgroups })).toEqual(['cgroup']);
    expect(await kindsOf({ cgroups, records: [record(A, 'Pending')] })).toEqual([]);
    const containers = [listed(B, S, 'ready')];
    const processes = [process(7, { cgroups: [path] }), process(8, { container: S })];
    expect((await judge({ cgroups, containers, processes })).of(A).occupants).toEqual([
      'process 7 (app) runs in its cgroup',
    ]);
  });

  test("is looked for below the roots that running pods show, but not in another cluster's container", () => {
    const kind = '/kubelet.slice/kubelet-kubepods.slice';
    const inPod = (root: string, uid = A) => process(7, { cgroups: [`${root}/x-pod${uid}.slice/${C}`] });
    const parents = podCgroupParents(
      [inPod(kind), inPod(`/docker/${S}/kubepods`), inPod('/lxc/kubepods', B)],
      new Set([A]),
    );
    expect(parents.slice(6)).toEqual([
      kind,
      ...['burstable', 'besteffort'].map((qos) => `${kind}/kubelet-kubepods-${qos}.slice`),
    ]);
  });
});

describe('a shim', () => {
  const shim = process(7, { kind: 'process', id: '7@0' });
  const idle = {
    shims: [{ pid: 7, sandbox: S, isForeign: () => false }],
    processes: [shim],
    kubelet: { uptimeMs: 6 * MINUTE },
  };

  test.each<[string, Given, string[], string[]]>([
    ['without a sandbox or a child is a leak', {}, [`shim-${S}`], []],
    ['of a listed sandbox stays', { containers: [listed(A, S, 'stopped')], records: [record(A, 'Failed')] }, [], []],
    ['that may be starting stays', { kubelet: { uptimeMs: 5 * MINUTE } }, [], []],
    ['gets a longer request timeout', { kubelet: { uptimeMs: 6 * MINUTE, requestTimeoutMs: 5 * MINUTE } }, [], []],
    ["of another tool's container stays", { shims: [{ pid: 7, sandbox: S, isForeign: () => true }] }, [], []],
    ['with a child is reported', { processes: [shim, process(8, { parent: 7 })] }, [], ['StrayProcess']],
    [
      "with a process in its sandbox's cgroup is reported",
      { processes: [shim, process(8, { container: S })] },
      [],
      ['StrayProcess'],
    ],
  ])('%s', async (_, given, leaks, findings) => {
    const judged = await judge({ ...idle, ...given });
    expect([judged.leaks, judged.findings.map(({ reason }) => reason)]).toEqual([leaks, findings]);
  });
});

describe('an empty network namespace', () => {
  const named = (name: string) => ({ ...namespace([]), id: `/run/netns/${name}`, name, inode: 'net:[9]' });
  const [name, id] = [`cni-${B}`, `netns-cni-${B}`];
  const pod = { containers: [listed(A, S, 'ready')], records: [record(A, 'Running')] };
  const empty = { ...pod, named: { [S]: ['other'] }, namespaces: [named(name)] };

  test.each<[string, Given, string[]]>([
    ['that no sandbox names is a leak', {}, [id]],
    ['of a sandbox without a process stays', { named: { [S]: [name] } }, []],
    ['stays when the runtime names none', { named: {} }, []],
    ["with a sandbox's CNI result stays", { caches: [cache(S, A, { namespace: name })] }, []],
    ['stays while a pod may be starting', { records: [...pod.records, record(B, 'Pending')] }, []],
    ["with an operator's name stays", { namespaces: [named('cni-test')] }, []],
    ["that may be Nomad's stays", { namespaces: [named(B)] }, []],
    ['of CRI-O is a leak', { namespaces: [{ ...named(B), ofCrio: true }] }, [`netns-${B}`]],
  ])('%s', async (_, given, leaks) => expect((await judge({ ...empty, ...given })).leaks).toEqual(leaks));

  test("of CRI-O is no allocation's, although its name has that form", () => {
    expect([named(B), { ...named(B), ofCrio: true }].map((one) => namespaceHolder([])(one as never))).toEqual([
      B,
      undefined,
    ]);
  });

  test('waits for a process that holds it open', async () => {
    const { of } = await judge({ ...empty, openers: { 'net:[9]': [process(7)] } });
    expect(of(id).occupants).toEqual(['process 7 (app) holds this network namespace']);
  });

  test('gets the time of one start, whatever the grace', async () => {
    const pass = node();
    expect((await pass(empty)).of(id).verdict).toMatchObject({ leastGraceMs: 5 * MINUTE });
    const later = await pass({ ...empty, kubelet: { uptimeMs: 6 * MINUTE } });
    expect(later.of(id).verdict).toMatchObject({ is: 'unwanted', leastGraceMs: undefined });
  });
});

describe('a record that a crash has cut', () => {
  const start = S.slice(0, 20);
  const lease = (holder: string, network = 'pods') => ({
    kind: 'ip-lease',
    id: holder,
    network,
    holder,
    address: '10.0.0.2',
  });
  const meta = (network: string) => ({ kind: 'cni-cache', id: 'flannel', network, holder: T, addresses: [] });

  test.each<[string, Given, string[]]>([
    ['a lease with the start of an ID is a leak', { leases: [lease(start)] }, [`sandbox-${start}`]],
    ['it goes after the rules of the whole ID', { leases: [lease(start)], rules: [rules(S, 80)] }, [`sandbox-${S}`]],
    ['it stays in another network', { leases: [lease(start, 'podman')] }, []],
    [
      'it stays while a process has its address',
      { leases: [lease(start)], namespaces: [namespace(['10.0.0.2'], [process(7)])] },
      [],
    ],
    ["an operator's reservation stays", { leases: [lease('1')] }, []],
    ["a meta-plugin's record that names no network is a leak", { caches: [meta('')] }, [`sandbox-${T}`]],
    ['one of another network stays', { caches: [meta('podman')] }, []],
    [
      'one that may be of a starting pod stays',
      { caches: [meta('')], namespaces: [namespace(['10.0.0.2'])], records: [record(A, 'Pending')] },
      [],
    ],
  ])('%s', async (_, given, leaks) => expect((await judge(given)).leaks).toEqual(leaks));
});

test("a staging mount gets the kubelet's turn while the kubelet has just started, whatever the grace", async () => {
  const verdictAt = async (runningMs: number) =>
    (await judge({ volumes: [staging()], kubelet: { runningMs } })).of(STAGED).verdict;
  expect(await verdictAt(MINUTE)).toMatchObject({ is: 'unwanted', leastGraceMs: 3 * MINUTE });
  expect(await verdictAt(3 * MINUTE)).not.toHaveProperty('leastGraceMs');
});

describe('a staging path whose record is cut', () => {
  const [CSI, BLOCK] = ['', '/volumeDevices'].map((end) => `${ROOT}/plugins/kubernetes.io/csi${end}`);
  const hashed = (handle: string) => `${CSI}/disks/${createHash('sha256').update(handle).digest('hex')}/globalmount`;
  const mapped = published(A, { id: `${BLOCK}/publish/pv/${A}`, map: {}, volume: undefined });

  test.each<[string, string, object, number]>([
    ['stays beside a live pod of its volume', hashed('v'), published(A), 0],
    ['is a leak beside a live pod of another volume', hashed('other'), published(A), 1],
    ['stays beside a live pod whose record is cut too', hashed('other'), published(A, { volume: undefined }), 0],
    ['stays beside a map of its block volume', `${BLOCK}/staging/pv`, mapped, 0],
    ['is a leak beside a map of another', `${BLOCK}/staging/other`, mapped, 1],
  ])('%s', async (_, id, live, leaks) => {
    const volumes = [live, staging({ id, volume: undefined, mounted: false })];
    const pod = { containers: [listed(A, S, 'ready')], records: [record(A, 'Running')] };
    expect((await judge({ ...pod, volumes })).leaks).toHaveLength(leaks);
  });
});

describe('a raw block volume', () => {
  const volumes = [published(A, { map: { point: '/map', link: '/link' } })];

  test('keeps its pod alive while the host uses the device, but not while another pod does', async () => {
    const occupantsWith = async (device: Given['device']) =>
      (await judge({ volumes, device, containers: [listed(B, S, 'ready')] })).of(A).occupants;
    expect(await occupantsWith({ others: ['the mount at /mnt'] })).toEqual(['the mount at /mnt uses its block device']);
    expect(await occupantsWith({ processes: [process(7)] })).toEqual(['process 7 (app) has its block device open']);
    expect(await occupantsWith({ processes: [process(7, { container: S })] })).toEqual([]);
  });
});

describe('a pod that is stuck in Terminating', () => {
  const deleted = (more = {}) => [
    record(A, 'Running', undefined, {}, { deletionTimestamp: '2026-01-01T00:54:00Z', ...more }),
  ];
  const path = published(A).id;
  const stuck = { records: deleted(), containers: [listed(A, S, 'stopped')], volumes: [published(A)] };

  test.each<[string, Given, string]>([
    [
      'a process in its volume',
      { openers: { [`/host${path}/file`]: [process(7)], [`${path}2`]: [process(8)] } },
      'process 7 (app) keeps',
    ],
    ['a mount in its volume', { mounts: [mount(`${path}/in ner`)] }, `umount -- '${path}/in ner'`],
    ['a driver that is gone', { pluginDown: true }, 'the CSI driver disks of volume v does not run'],
    ['a lost record', { volumes: [published(A, { volume: undefined, record: '/record' })] }, 'kubectl get pv v'],
    ["a user's file", { volumes: [published(A, { mounted: false, stranger: '/file' })] }, 'mv -- /file'],
    ['a driver that fails', {}, `umount -- '${path}'`],
    ['a container', { containers: [listed(A, C, 'running')] }, `crictl stop ${C}`],
    ['a process in its cgroup', { volumes: [], processes: [process(7, { cgroups: [`/kubepods/pod${A}`] })] }, 'kill 7'],
    ['a finalizer', { volumes: [], records: deleted({ finalizers: ['a.example/b'] }) }, 'the finalizer a.example/b'],
    ['no kubelet', { kubelet: DEAD_KUBELET }, 'the kubelet is not running'],
    ['nothing known', { volumes: [] }, 'kubectl describe pod'],
  ])('is explained, and never touched: %s', async (_, given, words) => {
    const { findings, leaks } = await judge({ ...stuck, ...given });
    expect([findings, leaks]).toEqual([
      [{ id: A, reason: 'StuckStopping', message: expect.stringContaining(words) }],
      [],
    ]);
  });

  test('is not reported in its first five minutes', async () => {
    const records = deleted({ deletionTimestamp: '2026-01-01T00:56:00Z' });
    expect((await judge({ ...stuck, records })).findings).toEqual([]);
  });
});
