import type { Binds } from '../../host/binds.ts';
import type { Observation, Reader } from '../../model/collector.ts';
import { collate, groupBy } from '../../model/group.ts';
import type { CachedResult, Namespace } from '../../model/kinds/network.ts';
import type { PodContainer, Process } from '../../model/kinds/runtime.ts';
import type { Mount } from '../../model/kinds/storage.ts';
import { isUuid, type OwnerOnHost } from '../../model/owner.ts';
import { addressesOf, type Resource, resourceKey, usesOf } from '../../model/resource.ts';
import { isCrios } from '../host-ports.ts';
import { attributeNetwork, networkOf, type NetworkReaders, type TakesOwnerless } from '../network.ts';
import { type UnusedResources, unusedResources } from '../verdicts.ts';
import type { PodVolumePath } from './csi-layout.ts';
import type { Kubelet } from './kubelet.ts';
import { type Memo, storedName } from './memo.ts';

export const KUBERNETES = 'kubernetes';
const VANISHED = 'sandbox-';
const SANDBOX_ID = /^[0-9a-f]{64}$/;

export interface KubernetesReaders extends NetworkReaders {
  readonly kubelet: Reader<Kubelet>;
  readonly containers: Reader<PodContainer>;
  readonly networks: Reader<string>;
  readonly processes: Reader<Process>;
  readonly volumes: Reader<PodVolumePath>;
  readonly mounts: Reader<Mount>;
  readonly binds: Reader<Binds>;
}

/** What the host shows of one pod. Its occupants cost more to find, and are added for one that is not wanted. */
export interface PodOnHost extends OwnerOnHost {
  readonly is: 'pod';
  readonly containers: readonly PodContainer[];
  readonly sandboxes: readonly string[];
  readonly namespaces: readonly Namespace[];
  readonly published: readonly PodVolumePath[];
  /** The kubelet runs it from a file or a URL, whatever the API server reports. */
  readonly isStatic: boolean;
  /** Its directory, or a mount of it, lies under this kubelet's root. */
  readonly isHere: boolean;
  /** allocgc itself runs in it. */
  readonly own: boolean;
}

/** Network state that belongs to no listed sandbox. */
export interface UnusedNetwork extends UnusedResources {
  /** The pod that its CNI result names. */
  readonly pod?: CachedResult['pod'];
  /** A network namespace may be its own. A runtime makes that first, so a starting pod always has one. */
  readonly hasNamespace: boolean;
}

export type KubernetesOwner = PodOnHost | UnusedNetwork;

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
      // The kubelet gives a static pod a hash without hyphens.
      isStatic:
        !isUuid(id) || owned.some(({ annotations }) => (annotations['kubernetes.io/config.source'] ?? 'api') !== 'api'),
      isHere: files.length > 0 || kubelet?.pods.has(id) === true,
      own: id === ownId || owned.some((one) => one.id === self?.container),
    };
  };

  const isStaged = (stored: string): boolean =>
    published.get('')?.some(({ volume }) => volume && storedName(volume.name) === stored) ?? false;
  const pods = [...new Set([...containers.keys(), ...published.keys(), ...mounts.keys(), ...memos.keys()])]
    .filter(Boolean)
    .map(onHost)
    .filter(({ owner, resources }) => resources.length > 0 || memos.get(owner.id)?.volumes?.some(isStaged));

  const spokenFor = new Set(pods.flatMap(({ sandboxes }) => sandboxes));
  const podNetworks = new Set([
    ...host.of(readers.networks),
    ...host.of(readers.caches).flatMap((cache) => (cache.pod || sandboxIds.has(cache.holder) ? cache.network : [])),
  ]);
  const occupied = host.of(readers.namespaces).filter(({ processes }) => processes.length > 0);
  const heldAddresses = new Set(occupied.flatMap(({ addresses }) => addresses));
  const inUse = new Set(occupied.flatMap((one) => [holderOf(one), ...one.processes.map(({ container }) => container)]));
  // Podman and nerdctl have IDs of the same form, and a runtime can forget a sandbox that still runs.
  const hasVanished = (id: string, resources: readonly Resource[]): boolean =>
    SANDBOX_ID.test(id) &&
    !spokenFor.has(id) &&
    !inUse.has(id) &&
    resources.some((resource) => podNetworks.has(networkOf(resource) ?? '') || isCrios(resource)) &&
    !resources.some((one) => one.kind === 'ip-lease' && heldAddresses.has(one.address));

  const spare = host.of(readers.namespaces).filter((namespace) => !sandboxIds.has(holderOf(namespace) ?? ''));
  const spareAddresses = new Set(spare.flatMap(({ addresses }) => addresses));
  // An address is leased before an interface gets it. A service with a private network has a namespace without a name.
  const isOneBlank = spare.some(
    ({ name, addresses, processes }) => addresses.length === 0 && (name !== undefined || processes.length === 0),
  );
  const unused = (id: string, resources: readonly Resource[]): UnusedNetwork => ({
    ...unusedResources(KUBERNETES, id, resources),
    pod: resources.map((one) => (one.kind === 'cni-cache' ? one.pod : undefined)).find(Boolean),
    hasNamespace:
      isOneBlank ||
      resources.some((one) => one.kind === 'netns' || addressesOf(one).some((address) => spareAddresses.has(address))),
  });

  return [
    ...pods,
    ...[...network.byHolder]
      .filter(([id, resources]) => hasVanished(id, resources))
      .map(([id]) => unused(VANISHED + id, networkState(id))),
    ...[...network.unused].map(([id, resources]) => unused(id, resources)),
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
