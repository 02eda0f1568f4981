// A Kubernetes host that is laid out by hand, and the source's verdicts on it.
import type { Reader } from '../../../../pkg/model/collector.ts';
import type { JudgedOwner } from '../../../../pkg/model/source.ts';
import type { KubernetesReaders } from '../../../../pkg/source/kubernetes/attribute.ts';
import { kubernetesSource } from '../../../../pkg/source/kubernetes/source.ts';
import { readsFrom } from '../../../sim/kubernetes-reads.ts';
import { processFacts } from '../../../sim/listed.ts';
import { json } from '../../../sim/scheduler.ts';

export const ROOT = '/data/kubelet';
export const [A, B] = ['a', 'b'].map((digit) => [8, 4, 4, 4, 12].map((length) => digit.repeat(length)).join('-'));
export const [S, T, C, D] = ['1', '2', '3', '4'].map((digit) => digit.repeat(64));
export const STAGING = `${ROOT}/plugins/kubernetes.io/csi/disks/hash/globalmount`;
export const STAGED = 'staging/disks/hash';
export const VOLUME = { driver: 'disks', handle: 'v', name: 'disks/v' };
export const KUBELET_STARTED = 1000;

export const record = (uid: string, phase: string, hostPort?: number, spec = {}, metadata = {}) => ({
  metadata: { uid, name: uid, namespace: 'default', resourceVersion: '50', ...metadata },
  spec: { nodeName: 'node', containers: [{ name: 'main', ports: [{ hostPort }] }], ...spec },
  status: { phase },
});
export const listed = (uid: string, id: string, state: string, more = {}) => ({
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
export const process = (pid: number, more = {}) => ({ ...processFacts(pid, 0, '/bin/app'), ...more });
export const namespace = (addresses: string[], processes: object[] = []) =>
  ({ kind: 'netns', id: '/run/netns/cni', step: 'netns', name: 'cni', addresses, processes }) as const;
export const rules = (holder: string, port: number) => ({
  kind: 'iptables',
  id: holder,
  tie: { by: 'comment', network: 'pods', holder },
  addresses: ['10.0.0.2'],
  ports: [{ port, protocol: 'tcp' }],
});
export const cache = (holder: string, uid: string, more = {}) => ({
  ...{ kind: 'cni-cache', id: holder, network: 'pods', holder, addresses: ['10.0.0.2'], namespace: 'cni' },
  pod: { uid, name: uid, namespace: 'default' },
  ...more,
});
export const mount = (id: string, device = '8:16', root = '/') => ({
  kind: 'mount',
  id,
  step: 'mount',
  shows: [{ device, root }],
});
export const staging = (more = {}) =>
  ({ kind: 'csi-mount', id: STAGING, step: 'unstage', mounted: true, volume: VOLUME, writtenAt: 0, ...more }) as const;
export const published = (holder: string, more = {}) =>
  staging({ id: `${ROOT}/pods/${holder}/volumes/kubernetes.io~csi/v/mount`, step: 'unpublish', holder, ...more });

export type Given = Partial<
  Record<Exclude<keyof KubernetesReaders, 'kubelet' | 'binds' | 'openers'> | 'records', object[]>
> & {
  kubelet?: object;
  binders?: Record<string, object[]>;
  /** By what their descriptor leads to. */
  openers?: Record<string, object[]>;
  device?: { processes?: object[]; others?: string[] };
  /** The namespaces that the runtime names for each sandbox. */
  named?: Record<string, string[]>;
  volumesInUse?: string[];
  version?: number;
  pluginDown?: boolean;
};

/** Each call is a pass, and remembers what the one before noted. */
export function node() {
  let memos = new Map<string, unknown>();
  return async ({ records = [], binders = {}, volumesInUse, version = 99, pluginDown, ...given }: Given) => {
    const { openers = {}, device, named = {} } = given;
    const kubelet = { root: ROOT, writtenRoot: '/var/lib/kubelet', criEndpoint: '/run/cri.sock', pods: new Set() };
    const running = { process: '7@7', startedAt: KUBELET_STARTED, bootId: 'boot', uptimeMs: 0, addresses: ['::2'] };
    const listings: Record<string, object[]> = {
      ...{ rules: [], leases: [], caches: [], namespaces: [], containers: [], processes: [], volumes: [], mounts: [] },
      ...{ nativeRules: [], zoneSources: [], directories: [], cgroups: [], shims: [] },
      ...(given as object),
      networks: ['pods' as never],
      kubelet: [{ ...kubelet, ...running, ...given.kubelet }],
      binds: [{ usersOf: (path: string) => binders[path] ?? [] }],
      openers: [
        {
          of: (matches: (target: string) => boolean) =>
            Object.keys(openers)
              .filter(matches)
              .flatMap((key) => openers[key]),
          ofDevice: () => ({ processes: [], others: [], ...device }),
        },
      ],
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
      get: async (...call) => ({ ...(await readsFrom(get)(...call)), headers: { date: '2026-01-01T01:00:00Z' } }),
      findPlugin,
      findNamespaces: async (_, sandbox) => named[sandbox],
      takesOwnerless: () => true,
    });
    const context = { host, memos, signal: new AbortController().signal, collect: new Set<string>() };
    const { judged, claims } = await source.judge(source.attribute(host, memos), context);
    memos = new Map(judged.flatMap(({ owner, memo }) => (memo ? [[owner.id, JSON.parse(JSON.stringify(memo))]] : [])));
    return {
      claims,
      lookups,
      leaks: judged.filter(({ verdict }) => verdict.is === 'unwanted').map(({ owner }) => owner.id),
      findings: judged.flatMap(({ owner, verdict }) =>
        (verdict.is === 'keep' ? verdict.findings : []).map((one) => ({ id: owner.id, ...one })),
      ),
      of: (id: string) => judged.find(({ owner }) => owner.id === id) as JudgedOwner,
    };
  };
}
export const judge = (given: Given) => node()(given);
export const DEAD_KUBELET = { process: undefined };
