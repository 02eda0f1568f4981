// The Kubernetes source's verdicts on a host that is laid out by hand.
import { describe, expect, test } from '@jest/globals';
import { chainNames } from '../../pkg/collector/iptables/rule-sets.ts';
import type { Reader } from '../../pkg/model/collector.ts';
import type { JudgedOwner } from '../../pkg/model/source.ts';
import type { KubernetesReaders } from '../../pkg/source/kubernetes/attribute.ts';
import { kubernetesSource } from '../../pkg/source/kubernetes/source.ts';
import { processFacts } from '../sim/listed.ts';
import { json } from '../sim/scheduler.ts';
import { MINUTE } from './given.ts';

const ROOT = '/data/kubelet';
const [A, B] = ['a', 'b'].map((digit) => [8, 4, 4, 4, 12].map((length) => digit.repeat(length)).join('-'));
const [S, T, C, D] = ['1', '2', '3', '4'].map((digit) => digit.repeat(64));
const STAGING = `${ROOT}/plugins/kubernetes.io/csi/disks/hash/globalmount`;
const STAGED = 'staging/disks/hash';
const VOLUME = { driver: 'disks', handle: 'v', use: 'volume:disks/v' };
const KUBELET_STARTED = 1000;

const record = (uid: string, phase: string, hostPort?: number, spec = {}, metadata = {}) => ({
  metadata: { uid, name: uid, namespace: 'default', resourceVersion: '50', ...metadata },
  spec: { nodeName: 'node', containers: [{ name: 'main', ports: [{ hostPort }] }], ...spec },
  status: { phase },
});
const listed = (uid: string, id: string, state: string, more = {}) => ({
  kind: 'container',
  id,
  detail: state,
  ...(['ready', 'stopped'].includes(state) ? { step: 'sandbox' } : { step: 'container', task: 'main' }),
  live: state === 'running',
  state,
  pod: { uid, name: uid, namespace: 'default' },
  annotations: {},
  ...more,
});
const process = (pid: number, more = {}) => ({ ...processFacts(pid, 0, '/bin/app'), ...more });
const namespace = (addresses: string[], processes: object[] = []) =>
  ({ kind: 'netns', id: '/run/netns/cni', step: 'netns', name: 'cni', addresses, processes }) as const;
const rules = (holder: string, port: number) => ({
  kind: 'iptables',
  id: holder,
  tie: { by: 'comment', network: 'pods', holder },
  addresses: ['10.0.0.2'],
  ports: [{ port, protocol: 'tcp' }],
});
const cache = (holder: string, uid: string, more = {}) => ({
  ...{ kind: 'cni-cache', id: holder, network: 'pods', holder, addresses: ['10.0.0.2'], namespace: 'cni' },
  pod: { uid, name: uid, namespace: 'default' },
  ...more,
});
const mount = (id: string, device = '8:16', root = '/') => ({
  kind: 'mount',
  id,
  step: 'mount',
  shows: [{ device, root }],
});
const staging = (more = {}) =>
  ({ kind: 'csi-mount', id: STAGING, step: 'unstage', mounted: true, volume: VOLUME, writtenAt: 0, ...more }) as const;
const published = (holder: string, more = {}) =>
  staging({ id: `${ROOT}/pods/${holder}/volumes/kubernetes.io~csi/v/mount`, step: 'unpublish', holder, ...more });

type Given = Partial<Record<Exclude<keyof KubernetesReaders, 'kubelet' | 'binds'> | 'records', object[]>> & {
  kubelet?: object;
  binders?: Record<string, object[]>;
  volumesInUse?: string[];
  version?: number;
  pluginDown?: boolean;
};

/** Each call is a pass, and remembers what the one before noted. */
function node() {
  let memos = new Map<string, unknown>();
  return async ({ records = [], binders = {}, volumesInUse, version = 99, pluginDown, ...given }: Given) => {
    const kubelet = { root: ROOT, writtenRoot: '/var/lib/kubelet', criEndpoint: '/run/cri.sock', pods: new Set() };
    const running = { process: '7@7', startedAt: KUBELET_STARTED, bootId: 'boot', uptimeMs: 0, addresses: ['::2'] };
    const listings: Record<string, object[]> = {
      ...{ rules: [], leases: [], caches: [], namespaces: [], containers: [], processes: [], volumes: [], mounts: [] },
      ...given,
      networks: ['pods' as never],
      kubelet: [{ ...kubelet, ...running, ...given.kubelet }],
      binds: [{ usersOf: (path: string) => binders[path] ?? [] }],
    };
    const readers = Object.fromEntries(Object.keys(listings).map((name) => [name, { name }]));
    const host = { of: <R>({ name }: Reader<R>) => listings[name] as R[] };
    const lookups: string[] = [];
    const get = async (path: string) => {
      if (path.endsWith('kube-system')) return json(200, { metadata: { uid: 'ours' } });
      if (path.includes('?'))
        return json(200, { kind: 'PodList', metadata: { resourceVersion: `${version}` }, items: records });
      const ready = { conditions: [{ type: 'Ready', status: 'True' }], addresses: [{ address: '::2' }] };
      if (path.includes('nodes'))
        return json(200, { status: { ...ready, nodeInfo: { bootID: 'boot' }, volumesInUse } });
      lookups.push(path.split('/').at(-1)!);
      return json(404, { kind: 'Status', reason: 'NotFound', details: { name: 'pod' } });
    };
    const findPlugin = async () => (pluginDown ? undefined : 'csi.sock');
    const source = kubernetesSource(readers as never, {
      nodeName: 'node',
      get,
      findPlugin,
      takesOwnerless: () => true,
    });
    const context = { host, memos, signal: new AbortController().signal, collect: new Set<string>() };
    const { judged, claims } = await source.judge(source.attribute(host, memos), context);
    memos = new Map(judged.flatMap(({ owner, memo }) => (memo ? [[owner.id, JSON.parse(JSON.stringify(memo))]] : [])));
    return {
      claims,
      lookups,
      leaks: judged.filter(({ verdict }) => verdict.is === 'unwanted').map(({ owner }) => owner.id),
      of: (id: string) => judged.find(({ owner }) => owner.id === id) as JudgedOwner,
    };
  };
}
const judge = (given: Given) => node()(given);
const DEAD_KUBELET = { process: undefined };

describe('rule 4: the runtime', () => {
  const inPod = process(9, {
    cgroups: [`/kubepods.slice/kubepods-pod${A.replaceAll('-', '_')}.slice/crio-${C}.scope`],
  });

  test.each<[string, Given]>([
    ['the API server has a running pod', { records: [record(A, 'Running')] }],
    ['the kubelet is dead, and only a process shows a pod', { kubelet: DEAD_KUBELET, processes: [inPod] }],
    ['pods have no cgroups of their own', { processes: [process(9, { cgroups: [`/k8s.io/${C}`] })] }],
    ["it lists another kubelet's pods", { records: [record(A, 'Running')], containers: [listed(B, S, 'ready')] }],
  ])('is not believed when it lists none of the pods, and %s', async (_, given) => {
    await expect(judge(given)).rejects.toMatchObject({
      reason: 'WrongRuntime',
      message: expect.stringContaining('/run/cri.sock'),
    });
  });

  const mirror = record(
    B,
    'Running',
    undefined,
    {},
    { annotations: { 'kubernetes.io/config.mirror': 'f'.repeat(32) } },
  );
  test.each<[string, Given]>([
    ['no pod runs', { records: [record(A, 'Pending'), record(B, 'Succeeded')] }],
    [
      'it lists one of them',
      {
        processes: [inPod],
        containers: [listed(A, S, 'ready')],
        records: [record(A, 'Running'), record(B, 'Running')],
      },
    ],
    ['it lists the only one, a static pod', { records: [mirror], containers: [listed('f'.repeat(32), S, 'ready')] }],
    [
      'only a cluster in a container has pods',
      { processes: [process(9, { cgroups: [`/docker/${D}/kubepods/pod${A}/${C}`] })] },
    ],
  ])('is believed when %s', async (_, given) => {
    expect((await judge({ ...given, rules: [rules(T, 80)] })).leaks).toEqual([`sandbox-${T}`]);
  });
});

describe('rule 12: the network of a sandbox that is not listed', () => {
  const lease = {
    kind: 'ip-lease',
    id: 'lease',
    network: 'pods',
    holder: S,
    address: '10.0.0.2',
    uses: ['ip:10.0.0.2'],
  };
  const made = { leases: [lease], rules: [rules(S, 8080)], namespaces: [namespace(['10.0.0.2'])] };
  const starting = { ...made, records: [record(A, 'Pending', 8080)] };
  const chain = { kind: 'iptables', id: 'chain', tie: { by: 'chain', chain: chainNames('pods', S)[0] }, addresses: [] };

  test.each<[string, Given]>([
    ['has only a lease', { ...starting, rules: [], namespaces: [namespace([])] }],
    ['has only a chain', { ...starting, leases: [], rules: [chain], namespaces: [namespace([])] }],
    ['waits for a chained plugin', starting],
    ['waits for its image', { ...starting, caches: [cache(S, A)] }],
    [
      'has a pause process, and its lease elsewhere',
      {
        ...starting,
        leases: [],
        containers: [listed(B, T, 'ready')],
        namespaces: [namespace(['10.0.0.2'], [process(9, { container: S })])],
      },
    ],
    [
      'follows one that has stopped',
      { ...made, records: [record(A, 'Running', 8080)], containers: [listed(A, T, 'stopped')] },
    ],
    ["is a static pod's", { ...made, kubelet: { pods: new Set(['f'.repeat(32)]) } }],
  ])('is no leak while it %s', async (_, given) => {
    expect((await judge(given)).leaks.filter((id) => id !== B)).toEqual([]);
  });

  test.each<[string, Given]>([
    ['every pod has a ready sandbox', { ...starting, containers: [listed(A, T, 'ready')] }],
    ['it has no namespace', { ...starting, namespaces: [] }],
    ['its CNI result names another pod', { ...starting, caches: [cache(S, B)] }],
    ['the waiting pod asks for another port', { ...made, records: [record(A, 'Pending', 9000)] }],
    [
      "the waiting pod has the host's network",
      { ...made, records: [record(A, 'Pending', 8080, { hostNetwork: true })] },
    ],
    [
      "its port is a ready pod's",
      { ...starting, containers: [listed(A, T, 'ready')], kubelet: { pods: new Set([B]) } },
    ],
  ])('is a leak at once when %s', async (_, given) => {
    expect((await judge(given)).leaks).toEqual([`sandbox-${S}`]);
  });

  test.each([
    [undefined, 5 * MINUTE],
    [15 * MINUTE, 31 * MINUTE],
  ])('is a leak once no start can last so long, with a request timeout of %s ms', async (requestTimeoutMs, ms) => {
    const pass = node();
    const leaksAt = async (uptimeMs: number) =>
      (await pass({ ...starting, kubelet: { uptimeMs, requestTimeoutMs } })).leaks;
    expect([await leaksAt(7), await leaksAt(7 + ms), await leaksAt(8 + ms)]).toEqual([[], [], [`sandbox-${S}`]]);
  });
});

describe('a deleted pod', () => {
  const other = { records: [record(B, 'Running')], containers: [listed(B, T, 'ready'), listed(B, D, 'running')] };
  const token = mount(`${ROOT}/pods/${A}/volumes/kubernetes.io~projected/token`);
  const remains = { ...other, mounts: [token], volumes: [published(A)] };
  const cgroups = [`/kubepods/burstable/pod${A}/${C}`];

  test.each<[string, Given]>([
    ['runs in its cgroup', { processes: [process(9, { cgroups }), process(8, { container: D })] }],
    [
      'runs in its cgroup',
      {
        processes: [process(9, { container: C })],
        containers: [...other.containers, listed(A, S, 'stopped'), listed(A, C, 'exited', { survived: true })],
      },
    ],
    [
      'runs in its network namespace',
      {
        containers: [...other.containers, listed(A, S, 'ready')],
        caches: [cache(S, A)],
        namespaces: [namespace([], [process(9)])],
      },
    ],
    ['has its directory mounted', { binders: { [`${ROOT}/pods/${A}`]: [process(9)] } }],
    ['has one of its volumes mounted', { binders: { [published(A).id]: [process(9)] } }],
    ['has one of its volumes mounted', { binders: { [token.id]: [process(9)] } }],
  ])('still runs while a process that the runtime does not list %s', async (how, given) => {
    expect((await judge({ ...remains, ...given })).of(A).occupants).toEqual([`process 9 (app) ${how}`]);
  });

  test('is dead although its sandbox runs, and another pod shares its volume', async () => {
    const { of } = await judge({
      ...remains,
      containers: [...other.containers, listed(A, S, 'ready')],
      processes: [process(9, { container: S, cgroups: [`/kubepods/pod${A}/${S}`] })],
      binders: { [published(A).id]: [process(8, { container: D })] },
    });
    expect([of(A).verdict.reason, of(A).occupants]).toEqual(['Forgotten', []]);
  });

  test('keeps its network when the runtime forgets a sandbox in which a process runs', async () => {
    const pass = node();
    const host = { rules: [rules(S, 80)], namespaces: [namespace(['10.0.0.2'], [process(9, { container: S })])] };
    await pass({ ...host, containers: [listed(A, S, 'ready')], records: [record(A, 'Running')] });
    const { of, leaks } = await pass({ ...host, ...other });
    expect([leaks, of(A).occupants]).toEqual([[A], ['process 9 (app) runs in its network namespace']]);
  });

  test('rule 1: is still looked up when its containers have gone, although its record was never seen', async () => {
    const pass = node();
    await pass({ rules: [rules(S, 80)], containers: [listed(A, S, 'stopped')] });
    expect((await pass({ rules: [rules(S, 80)] })).lookups).toEqual([A]);
  });

  test('rule 9: has the vanished sandbox that names it, so that its hold or its exemption covers that', async () => {
    const sandbox = { rules: [rules(S, 80)], caches: [cache(S, A)] };
    const { leaks, of } = await judge({ ...sandbox, mounts: [token] });
    expect([leaks, of(A).resources.map(({ kind }) => kind)]).toEqual([[A], ['iptables', 'cni-cache', 'mount']]);
    expect((await judge(sandbox)).of(`sandbox-${S}`).owner).toMatchObject({ name: A, namespace: 'default' });
  });

  test("has its own termination period as its containers' stop timeout", async () => {
    const pass = node();
    const containers = [listed(A, S, 'ready'), listed(A, C, 'running')];
    await pass({ containers, records: [record(A, 'Running', undefined, { terminationGracePeriodSeconds: 45 })] });
    expect((await pass({ containers })).of(A).resources).toContainEqual(
      expect.objectContaining({ id: C, stopTimeoutMs: 45_000 }),
    );
  });

  test('keeps its data, and only that, when the API server has gone back to before it', async () => {
    const scratch = mount(`${ROOT}/pods/${A}/volumes/kubernetes.io~empty-dir/scratch`);
    const inline = published(A, { data: true });
    const host = { mounts: [token, scratch], volumes: [inline] };
    const heldAt = async (version: number) => {
      const pass = node();
      await pass({ ...host, records: [record(A, 'Pending')] });
      const { verdict, resources } = (await pass({ ...host, version })).of(A);
      const holds = verdict.is === 'unwanted' ? (verdict.partlyHeld ?? []) : [];
      return holds.map(({ reason, keeps }) => [reason, ...resources.filter(keeps).map(({ id }) => id)]);
    };
    expect([await heldAt(99), await heldAt(3)]).toEqual([[], [['IndexRewound', scratch.id, inline.id]]]);
  });
});

describe("rule 12: the kubelet's record of a volume", () => {
  const pathOf = async (given: Given, id = STAGED) => (await judge(given)).of(id)?.resources[0];
  const idle = staging({ mounted: false });

  test('goes only after a call to the plugin, with the path as the kubelet writes it', async () => {
    const call = { volumeId: 'v', path: STAGING.replace(ROOT, '/var/lib/kubelet') };
    expect(await pathOf({ volumes: [idle] })).toMatchObject({ call, keepsRecord: false });
    expect(await pathOf({ volumes: [published(A, { mounted: false })] }, A)).toHaveProperty('call');
    for (const kubelet of [{}, DEAD_KUBELET])
      expect(await pathOf({ volumes: [idle], pluginDown: true, kubelet })).toHaveProperty(
        'needsApproval.reason',
        'PluginDown',
      );
  });

  test('stays for a live kubelet that wrote it, or that reports the volume in use', async () => {
    const fresh = { writtenAt: KUBELET_STARTED + 1 };
    for (const given of [
      { volumes: [{ ...idle, ...fresh }] },
      { volumes: [staging()], volumesInUse: ['kubernetes.io/csi/disks^v'] },
    ]) {
      expect([(await judge(given)).leaks, (await judge({ ...given, kubelet: DEAD_KUBELET })).leaks]).toEqual([
        [],
        [STAGED],
      ]);
    }
    expect(await pathOf({ volumes: [staging(fresh)] })).toMatchObject({ keepsRecord: true });
  });

  test("stays after an unmount, and so does the staging path, until the kubelet's turn is over", async () => {
    const pass = node();
    const goingAt = async (uptimeMs: number, mounted: boolean) => {
      const { verdict, resources } = (
        await pass({ volumes: [published(A, { mounted }), staging()], kubelet: { uptimeMs } })
      ).of(A);
      const going = resources.filter((one) => verdict.is === 'unwanted' && !verdict.spare.includes(one));
      return going.map((one) => `${one.step}${'keepsRecord' in one && one.keepsRecord ? ' only' : ' and unlink'}`);
    };
    expect([
      await goingAt(0, true),
      await goingAt(MINUTE, false),
      await goingAt(3 * MINUTE, false),
      await goingAt(4 * MINUTE, false),
    ]).toEqual([['unpublish only'], [], [], ['unpublish and unlink', 'unstage and unlink']]);
  });
});

describe('rule 3: a staged volume', () => {
  const subPath = (uid: string, root = ROOT) => mount(`${root}/pods/${uid}/volume-subpaths/v/main/0`, '8:16', '/part');
  const staged = (...mounts: object[]) => ({
    kubelet: DEAD_KUBELET,
    volumes: [staging()],
    mounts: [mount(STAGING), ...mounts],
  });
  const wanted = { records: [record(A, 'Running')], containers: [listed(A, S, 'ready'), listed(A, C, 'running')] };
  const claim = { volumes: [{ persistentVolumeClaim: {} }] };
  const stopped = [listed(A, S, 'stopped')];

  test.each<[string, Given]>([
    ['uses it through a subPath', { ...staged(subPath(A)), ...wanted }],
    [
      'has it under another path of the root',
      { ...staged(mount(`/srv/pods/${A}/volumes/kubernetes.io~csi/v/mount`)), ...wanted },
    ],
    [
      'has it only inside its container',
      { ...staged(), ...wanted, binders: { [STAGING]: [process(9, { container: C })] } },
    ],
    [
      'waits for a volume after a reboot',
      { ...staged(), containers: stopped, records: [record(A, 'Running', undefined, claim)] },
    ],
    [
      'has its inline volume, and waits for its claim',
      {
        ...staged(),
        volumes: [staging(), published(A, { volume: { ...VOLUME, use: 'inline' } })],
        records: [record(A, 'Pending', undefined, { volumes: [...claim.volumes, { csi: {} }] })],
      },
    ],
  ])('is no leak while a pod %s', async (_, given) => {
    expect((await judge(given)).leaks).toEqual([]);
  });

  test.each<[string, Given]>([
    ['a mirror of the root repeats it', staged(mount(`/mirror${STAGING}`))],
    ['another device is mounted', staged(mount('/mnt', '8:32'))],
    [
      'its file system is mounted, above it and beside it',
      { ...staged(), mounts: [mount(STAGING, '8:1', '/v'), mount('/', '8:1'), mount('/mnt', '8:1', '/v2')] },
    ],
    [
      'a running pod has a claim that is not CSI',
      { ...staged(), ...wanted, records: [record(A, 'Running', undefined, claim)] },
    ],
    ['a pod with a claim has ended', { ...staged(), records: [record(A, 'Succeeded', undefined, claim)] }],
  ])('is free although %s', async (_, given) => {
    const { leaks, claims } = await judge(given);
    expect([leaks, claims.flatMap(({ uses }) => uses)]).toEqual([[STAGED], []]);
  });

  test("is vetoed by any other mount or process, and by a leak's subPath until that has gone", async () => {
    const mounts = [mount('/backup'), subPath(A), subPath(A, '/mirror')];
    const { claims, of } = await judge({ ...staged(...mounts), binders: { [STAGING]: [process(9)] } });
    expect(claims.map(({ by, uses }) => [by, ...uses])).toEqual([
      ['the mount at /backup', VOLUME.use],
      ['process 9 (app)', VOLUME.use],
    ]);
    expect([of(A).resources[0].uses, of(STAGED).resources[0].vetoedBy?.[0]]).toEqual([[VOLUME.use], VOLUME.use]);
  });
});

describe('BrokenNetwork', () => {
  const inside = [process(8, { container: S }), process(9, { container: C })];
  const healthy = {
    records: [record(A, 'Running', 8080)],
    containers: [listed(A, S, 'ready'), listed(A, C, 'running')],
    caches: [cache(S, A, { portmap: 'iptables' })],
    rules: [rules(S, 8080)],
    namespaces: [namespace(['10.0.0.2'], inside)],
  };

  test.each<[string, Given, string[]]>([
    ['a healthy pod', {}, []],
    ['a pod whose rules have gone', { rules: [] }, ['no rule forwards its host port 8080']],
    [
      'a pod that has lost its address',
      { namespaces: [namespace([], inside)] },
      ['its network namespace has lost the address 10.0.0.2'],
    ],
    ['a CNI without portmap', { rules: [], caches: [cache(S, A)] }, []],
    ['portmap with nftables', { rules: [], caches: [cache(S, A, { portmap: 'nftables' })] }, []],
    ['a runtime that takes the address for itself', { namespaces: [namespace([], inside.slice(0, 1))] }, []],
    ['a pod that is still starting', { rules: [], records: [record(A, 'Pending', 8080)] }, []],
  ])('on %s', async (_, given, faults) => {
    const { verdict } = (await judge({ ...healthy, ...given })).of(A);
    expect(verdict).toMatchObject({
      is: 'keep',
      findings: faults.map((fault) => ({ reason: 'BrokenNetwork', message: expect.stringContaining(fault) })),
    });
  });
});

test("StrayProcess names a process of a wanted pod's container that the runtime takes for ended, or has forgotten", async () => {
  const inPod = (pid: number, container?: string) =>
    process(pid, { container, cgroups: [`/kubepods/pod${A}/${container ?? ''}`] });
  const findingsWith = async (...containers: object[]) => {
    const processes = [inPod(7), inPod(8, S), inPod(9, C)];
    const { verdict } = (await judge({ records: [record(A, 'Running')], processes, containers })).of(A);
    return (
      verdict.is === 'keep' && verdict.findings.map(({ reason, message }) => [reason, /`(.*)`/.exec(message)?.[1]])
    );
  };
  const sandbox = listed(A, S, 'ready');
  expect(await findingsWith(sandbox, listed(A, C, 'running'))).toEqual([]);
  expect(await findingsWith(sandbox, listed(A, C, 'exited', { survived: true }))).toEqual([['StrayProcess', 'kill 9']]);
  expect(await findingsWith(sandbox)).toEqual([['StrayProcess', 'kill 9']]);
  expect(await findingsWith(listed(A, T, 'stopped'))).toEqual([]);
});
