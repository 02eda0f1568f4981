import type { ListedDirectory } from '../../collector/pod-directory/pod-directory.ts';
import type { Binds } from '../../host/binds.ts';
import type { Openers } from '../../host/openers.ts';
import type { Observation, Reader } from '../../model/collector.ts';
import { collate, groupBy } from '../../model/group.ts';
import type { Namespace } from '../../model/kinds/network.ts';
import type { PodContainer, Process } from '../../model/kinds/runtime.ts';
import type { Cgroup, Mount } from '../../model/kinds/storage.ts';
import { isUuid, type OwnerOnHost } from '../../model/owner.ts';
import { type Resource, resourceKey, usesOf } from '../../model/resource.ts';
import { attributeNetwork, type TakesOwnerless } from '../network.ts';
import { podOfPath } from './cgroups.ts';
import type { PodVolumePath } from './csi-layout.ts';
import type { Kubelet } from './kubelet.ts';
import { type Memo, storedName } from './memo.ts';
import { KUBERNETES } from './record.ts';
import { type Shim, type UnlistedShim, unlistedShims } from './shims.ts';
import { type PodNetworkReaders, type UnusedNetwork, unusedNetworks, VANISHED } from './unused-networks.ts';

export interface KubernetesReaders extends PodNetworkReaders {
  readonly kubelet: Reader<Kubelet>;
  readonly containers: Reader<PodContainer>;
  readonly processes: Reader<Process>;
  readonly volumes: Reader<PodVolumePath>;
  readonly mounts: Reader<Mount>;
  readonly binds: Reader<Binds>;
  readonly openers: Reader<Openers>;
  readonly directories: Reader<ListedDirectory>;
  readonly cgroups: Reader<Cgroup>;
  readonly shims: Reader<Shim>;
}

/** What the host shows of one pod. Its occupants cost more to find, and are added for one that is not wanted. */
export interface PodOnHost extends OwnerOnHost {
  readonly is: 'pod';
  readonly containers: readonly PodContainer[];
  readonly sandboxes: readonly string[];
  readonly namespaces: readonly Namespace[];
  readonly published: readonly PodVolumePath[];
  /** These become its resources only when it is not wanted. */
  readonly cgroups: readonly Cgroup[];
  readonly directory?: ListedDirectory;
  /** The kubelet runs it from a file or a URL, whatever the API server reports. */
  readonly isStatic: boolean;
  /** Its directory, or a mount of it, lies under this kubelet's root. */
  readonly isHere: boolean;
  /** allocgc itself runs in it. */
  readonly own: boolean;
}

export type KubernetesOwner = PodOnHost | UnusedNetwork | UnlistedShim;

export interface AttributeOptions {
  /** The pod that allocgc runs in. Under a cgroup namespace of its own, nothing on the host shows that. */
  readonly ownId?: string;
  readonly takesOwnerless: TakesOwnerless;
}

/** Pure: sorts what the host has by pod. Staging mounts have no one owner, and are left to the verdicts. */
export function attribute(
  host: Observation,
  readers: KubernetesReaders,
  memos: ReadonlyMap<string, Memo>,
  { ownId, takesOwnerless }: AttributeOptions,
): KubernetesOwner[] {
  const all = host.of(readers.containers);
  const containers = groupBy(all, ({ pod }) => [pod.uid]);
  const sandboxIds = new Set(all.filter(({ step }) => step === 'sandbox').map(({ id }) => id));
  const remembered = new Set([...memos.values()].flatMap(({ sandboxes }) => sandboxes ?? []));
  const self = host.of(readers.processes).find((process) => process.self);

  // A namespace without a pause process is a sandbox's when its CNI result names it.
  const cachedAt = new Map(host.of(readers.caches).map(({ namespace, holder }) => [namespace, holder]));
  const holderOf = ({ name, processes }: Namespace): string | undefined =>
    processes.find(({ container = '' }) => sandboxIds.has(container) || remembered.has(container))?.container ??
    (name === undefined ? undefined : cachedAt.get(name));
  const namespaces = groupBy(host.of(readers.namespaces), (namespace) => [holderOf(namespace) ?? '']);
  const network = attributeNetwork(host, readers, holderOf, takesOwnerless, [...sandboxIds, ...remembered]);
  const networkState = (sandbox: string): Resource[] => [
    ...(sandboxIds.has(sandbox) ? [] : (namespaces.get(sandbox) ?? [])),
    ...(network.byHolder.get(sandbox) ?? []),
  ];

  const published = groupBy(host.of(readers.volumes), ({ holder }) => [holder ?? '']);
  const [kubelet] = host.of(readers.kubelet);
  const mounts = podMounts(host.of(readers.mounts), kubelet?.root ?? '');
  const directories = new Map(host.of(readers.directories).map((one) => [one.uid, one]));
  const cgroups = groupBy(host.of(readers.cgroups), ({ path }) => [podOfPath(path)].filter(isUuid));

  const onHost = (id: string): PodOnHost => {
    const owned = containers.get(id) ?? [];
    const present = owned.filter(({ step }) => step === 'sandbox').map((sandbox) => sandbox.id);
    // While a pod has a sandbox, its vanished ones have no owner. Once it has none, their resources belong to the pod.
    const sandboxes =
      present.length > 0 ? present : (memos.get(id)?.sandboxes ?? []).filter((one) => networkState(one).length > 0);
    const files = [...(published.get(id) ?? []), ...(mounts.get(id) ?? [])];
    const { name, namespace } = owned[0]?.pod ?? memos.get(id)?.placed ?? memos.get(id)?.named ?? {};
    return {
      is: 'pod',
      owner: { source: KUBERNETES, id, name, namespace },
      resources: [
        ...owned.map((one) => covering(one, namespaces.get(one.id) ?? [])),
        ...sandboxes.flatMap(networkState),
        ...files,
      ],
      occupants: [],
      containers: owned,
      sandboxes,
      namespaces: sandboxes.flatMap((sandbox) => namespaces.get(sandbox) ?? []),
      published: published.get(id) ?? [],
      cgroups: cgroups.get(id) ?? [],
      directory: directories.get(id),
      // The kubelet gives a static pod a hash without hyphens.
      isStatic:
        !isUuid(id) || owned.some(({ annotations }) => (annotations['kubernetes.io/config.source'] ?? 'api') !== 'api'),
      isHere: files.length > 0 || kubelet?.pods.has(id) === true,
      own: id === ownId || owned.some((one) => one.id === self?.container),
    };
  };

  const isStaged = (stored: string): boolean =>
    published.get('')?.some(({ volume }) => volume && storedName(volume.name) === stored) ?? false;
  const hasAnything = (pod: PodOnHost): boolean =>
    pod.resources.length + pod.cgroups.length > 0 ||
    pod.directory !== undefined ||
    memos.get(pod.owner.id)?.volumes?.some(isStaged) === true;
  const uids = [containers, published, mounts, directories, cgroups, memos].flatMap((byUid) => [...byUid.keys()]);
  const pods = [...new Set(uids)].filter(Boolean).map(onHost).filter(hasAnything);

  const spokenFor = new Set(pods.flatMap(({ sandboxes }) => sandboxes));
  return [
    ...pods,
    ...unusedNetworks(host, readers, { listed: sandboxIds, spokenFor, network, holderOf, resourcesOf: networkState }),
    ...unlistedShims(host.of(readers.shims), all, host.of(readers.processes)),
  ];
}

/**
 * Once the API server has dropped a pod, a vanished sandbox whose CNI result names it still belongs to it. That sandbox
 * goes with the pod's other resources, under the same hold, or else under its name, so that an exemption still applies.
 */
export function withVanishedSandboxes(
  owners: readonly KubernetesOwner[],
  isOnRecord: (uid: string) => boolean,
): KubernetesOwner[] {
  const networks = owners.filter((onHost) => onHost.is === 'unused');
  const last = groupBy(networks, ({ pod }) => (pod && !isOnRecord(pod.uid) ? [pod.uid] : []));
  const emptyPods = new Set(
    owners.flatMap((one) => (one.is === 'pod' && !one.isStatic && one.containers.length === 0 ? one.owner.id : [])),
  );
  return owners.flatMap((onHost): KubernetesOwner[] => {
    if (onHost.is === 'shim') return [onHost];
    const uid = onHost.is === 'pod' ? onHost.owner.id : (onHost.pod?.uid ?? '');
    const unused = last.get(uid) ?? [];
    const { name = onHost.owner.name, namespace = onHost.owner.namespace } = unused[0]?.pod ?? {};
    const owner = { ...onHost.owner, name, namespace };
    if (unused.length === 0) return [onHost];
    if (onHost.is === 'unused') return emptyPods.has(uid) ? [] : [{ ...onHost, owner }];
    if (!emptyPods.has(uid)) return [onHost];
    const resources = [...unused.flatMap((one) => one.resources), ...onHost.resources];
    const sandboxes = [...onHost.sandboxes, ...unused.map((one) => one.owner.id.slice(VANISHED.length))];
    return [{ ...onHost, owner, resources, sandboxes }];
  });
}

/** The runtime removes a sandbox's namespace with it, and until then its addresses are the sandbox's. */
const covering = (container: PodContainer, namespaces: readonly Namespace[]): PodContainer =>
  namespaces.length === 0
    ? container
    : { ...container, uses: namespaces.flatMap(usesOf), covers: namespaces.map(resourceKey) };

/** Mounts under `pods/<UID>`, but for those of CSI. A subpath holds its volume open, so it goes before that is unstaged. */
function podMounts(mounts: readonly Mount[], root: string): Map<string, Mount[]> {
  const prefix = `${root}/pods/`;
  const entries = mounts.flatMap((mount): [string, Mount][] => {
    const [uid, area, plugin] = mount.id.startsWith(prefix) ? mount.id.slice(prefix.length).split('/') : [];
    if (!uid || (area === 'volumes' && plugin === 'kubernetes.io~csi')) return [];
    if (area === 'volume-subpaths') return [[uid, { ...mount, step: 'unpublish' }]];
    // An emptyDir is mounted only when it is kept in memory, and then its files end with the mount.
    return [[uid, plugin === 'kubernetes.io~empty-dir' ? { ...mount, data: true } : mount]];
  });
  return collate(entries);
}
