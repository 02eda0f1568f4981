// What sandboxes that the runtime no longer lists have left of their networks.
import type { Observation } from '../../model/collector.ts';
import { groupBy } from '../../model/group.ts';
import type { CachedResult, Namespace } from '../../model/kinds/network.ts';
import { addressesOf, type Resource } from '../../model/resource.ts';
import { isCrios } from '../host-ports.ts';
import { networkOf, type NetworkState } from '../network.ts';
import { type UnusedResources, unusedResources } from '../verdicts.ts';
import type { KubernetesOwner, KubernetesReaders } from './attribute.ts';
import { isRuntimesName } from './namespaces.ts';
import { KUBERNETES } from './record.ts';

const VANISHED = 'sandbox-';
const SANDBOX_ID = /^[0-9a-f]{64}$/;
/** A shorter text may be an operator's way to reserve an address. */
const START_OF_ID = /^[0-9a-f]{8,63}$/;

/** Network state that belongs to no listed sandbox. */
export interface UnusedNetwork extends UnusedResources {
  /** The pod that its CNI result names. */
  readonly pod?: CachedResult['pod'];
  /** A network namespace may be its own. A runtime makes that first, so a starting pod always has one. */
  readonly hasNamespace: boolean;
  /** Set when it is only this namespace, which nothing ties to a sandbox. */
  readonly empty?: Namespace;
}

export interface Sandboxes {
  readonly listed: ReadonlySet<string>;
  /** Those whose resources belong to a pod. */
  readonly spokenFor: ReadonlySet<string>;
  readonly network: NetworkState;
  readonly holderOf: (namespace: Namespace) => string | undefined;
  readonly resourcesOf: (sandbox: string) => Resource[];
}

/** A crash has cut the ID in its lease. That goes after all else that the whole ID has at its address. */
function isCutLease(id: string, resources: readonly Resource[], { byHolder }: NetworkState): boolean {
  if (!START_OF_ID.test(id)) return false;
  const addresses = resources.flatMap((one) => (one.kind === 'ip-lease' ? one.address : []));
  const isWhole = (one: Resource): boolean => addressesOf(one).some((address) => addresses.includes(address));
  const isOnlyLease = resources.every(
    (one) => one.kind === 'ip-lease' || (one.kind === 'iptables' && one.tie.by === 'address'),
  );
  const hasMore = [...byHolder].some(([other, all]) => other !== id && other.startsWith(id) && all.some(isWhole));
  return addresses.length > 0 && isOnlyLease && !hasMore;
}

export function unusedNetworks(host: Observation, readers: KubernetesReaders, sandboxes: Sandboxes): UnusedNetwork[] {
  const { listed, spokenFor, network, holderOf, resourcesOf } = sandboxes;
  const podNetworks = new Set([
    ...host.of(readers.networks),
    ...host.of(readers.caches).flatMap((cache) => (cache.pod || listed.has(cache.holder) ? cache.network || [] : [])),
  ]);
  const occupied = host.of(readers.namespaces).filter(({ processes }) => processes.length > 0);
  const heldAddresses = new Set(occupied.flatMap(({ addresses }) => addresses));
  const inUse = new Set(occupied.flatMap((one) => [holderOf(one), ...one.processes.map(({ container }) => container)]));
  const isOfPod = (resources: readonly Resource[]): boolean =>
    resources.some((resource) => podNetworks.has(networkOf(resource) ?? '') || isCrios(resource)) ||
    resources.every((one) => one.kind === 'cni-cache' && one.network === '');
  // Podman and nerdctl have IDs of the same form, and a runtime can forget a sandbox that still runs.
  const hasVanished = (id: string, resources: readonly Resource[]): boolean =>
    (SANDBOX_ID.test(id) || isCutLease(id, resources, network)) &&
    !spokenFor.has(id) &&
    !inUse.has(id) &&
    isOfPod(resources) &&
    !resources.some((one) => one.kind === 'ip-lease' && heldAddresses.has(one.address));

  const spare = host.of(readers.namespaces).filter((namespace) => !listed.has(holderOf(namespace) ?? ''));
  const spareAddresses = new Set(spare.flatMap(({ addresses }) => addresses));
  // An address is leased before an interface gets it. A service with a private network has a namespace without a name.
  const isOneBlank = spare.some(
    ({ name, addresses, processes }) => addresses.length === 0 && (name !== undefined || processes.length === 0),
  );
  const mayHaveNamespace = (resources: readonly Resource[]): boolean =>
    isOneBlank ||
    resources.some((one) => one.kind === 'netns' || addressesOf(one).some((address) => spareAddresses.has(address))) ||
    // A meta-plugin writes its record first, and that names no address.
    (resources.every((one) => one.kind === 'cni-cache' && one.addresses.length === 0) &&
      spare.some(({ name }) => name));
  const unused = (id: string, resources: readonly Resource[]): UnusedNetwork => ({
    ...unusedResources(KUBERNETES, id, resources),
    pod: resources.map((one) => (one.kind === 'cni-cache' ? one.pod : undefined)).find(Boolean),
    hasNamespace: mayHaveNamespace(resources),
  });
  const isEmpty = (one: Namespace): boolean =>
    one.processes.length === 0 && holderOf(one) === undefined && isRuntimesName(one);

  return [
    ...[...network.byHolder]
      .filter(([id, resources]) => hasVanished(id, resources))
      .map(([id]) => unused(VANISHED + id, resourcesOf(id))),
    ...[...network.unused].map(([id, resources]) => unused(id, resources)),
    ...spare.filter(isEmpty).map((empty) => ({ ...unused(`netns-${empty.name ?? ''}`, [empty]), empty })),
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
