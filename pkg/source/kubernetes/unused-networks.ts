// What sandboxes that the runtime no longer lists have left of their networks.
import type { Observation, Reader } from '../../model/collector.ts';
import type { CachedResult, Namespace } from '../../model/kinds/network.ts';
import { SANDBOX_ID } from '../../model/kinds/runtime.ts';
import { addressesOf, type Resource } from '../../model/resource.ts';
import { isCrios } from '../host-ports.ts';
import { networkOf, type NetworkReaders, type NetworkState } from '../network.ts';
import { type UnusedResources, unusedResources } from '../verdicts.ts';
import { isRuntimesName } from './namespaces.ts';
import { KUBERNETES } from './record.ts';

export const VANISHED = 'sandbox-';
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

export interface PodNetworkReaders extends NetworkReaders {
  /** The CNI networks that the runtime attaches pods to. */
  readonly networks: Reader<string>;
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

export function unusedNetworks(host: Observation, readers: PodNetworkReaders, sandboxes: Sandboxes): UnusedNetwork[] {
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
