import { chainNames } from '../collector/iptables/rule-sets.ts';
import { attachmentHash } from '../collector/nftables/rule-sets.ts';
import { inSubnet } from '../host/address.ts';
import { programOf } from '../host/processes.ts';
import type { Observation, Reader } from '../model/collector.ts';
import { collate, copyWith, groupBy, memoize } from '../model/group.ts';
import type { CniCache, Lease, Namespace, NativeRuleSet, RuleSet, ZoneSource } from '../model/kinds/network.ts';
import type { ProcessFacts } from '../model/kinds/runtime.ts';
import type { Resource } from '../model/resource.ts';
import { addressUse, NEXT_ADDRESS, type Use } from '../model/use.ts';
import { placeHostPorts } from './host-ports.ts';

export interface NetworkReaders {
  readonly rules: Reader<RuleSet>;
  readonly nativeRules: Reader<NativeRuleSet>;
  readonly zoneSources: Reader<ZoneSource>;
  readonly leases: Reader<Lease>;
  readonly caches: Reader<CniCache>;
  readonly namespaces: Reader<Namespace>;
}

/** Whether a source takes these resources, which name no owner. On one host, exactly one source does. */
export type TakesOwnerless = (resources: readonly Resource[]) => boolean;

export interface NetworkState {
  /** Rules, leases and caches by CNI container ID. */
  readonly byHolder: ReadonlyMap<string, Resource[]>;
  /** Resources that name nobody and that nobody uses, by an owner ID made up for them. */
  readonly unused: ReadonlyMap<string, Resource[]>;
}

/**
 * Sorts the CNI state of a host by container ID, for any scheduler.
 * @param holderOf the container ID that a namespace belongs to, where the source knows it
 * @param sandboxes the IDs that a CRI runtime lists. Without them, CRI-O's rules are left alone.
 */
export function attributeNetwork(
  host: Observation,
  readers: NetworkReaders,
  holderOf: (namespace: Namespace) => string | undefined,
  takesOwnerless: TakesOwnerless = () => true,
  sandboxes?: Iterable<string>,
): NetworkState {
  const [rules, leases, caches] = [host.of(readers.rules), host.of(readers.leases), host.of(readers.caches)];
  const nativeRules = withHolders(host, readers, holderOf);
  const commented = [...rules, ...nativeRules].flatMap((set) =>
    set.tie.by === 'comment' ? [{ addresses: set.addresses, ...set.tie }] : [],
  );

  // Who has an address now, and failing that, who once had it. An undefined holder is somebody we cannot name.
  const holders = groupBy(
    [
      ...leases.filter(({ holder }) => holder !== '').map(({ holder, address }) => ({ holder, addresses: [address] })),
      ...host
        .of(readers.namespaces)
        .map((namespace) => ({ holder: holderOf(namespace), addresses: namespace.addresses })),
    ],
    ({ addresses }) => addresses,
  );
  let former: Map<string, { holder: string }[]> | undefined;
  const formerHolders = (): NonNullable<typeof former> =>
    (former ??= groupBy([...commented, ...caches], ({ addresses }) => addresses));

  let hashed: Map<string, { holder: string | undefined }[]> | undefined;
  const byChain = (): NonNullable<typeof hashed> =>
    (hashed ??= groupBy([...leases, ...caches, ...commented], ({ network, holder }) =>
      holder && network ? chainNames(network, holder) : [],
    ));

  const byHolder: [string, Resource][] = [];
  const unused: [string, Resource][] = [];
  const place = (resource: Resource, claimants: { holder?: string }[] | undefined, unusedAs?: string): void => {
    const [holder, ...others] = new Set(claimants?.map((claimant) => claimant.holder));
    if (holder && others.length === 0) byHolder.push([holder, resource]);
    else if (!claimants && unusedAs) unused.push([unusedAs, resource]);
  };

  const placeRules = (set: RuleSet): void => {
    const { tie } = set;
    if (tie.by === 'hostport') return;
    if (tie.by === 'comment') place(set, [tie]);
    else if (tie.by === 'chain') place(set, byChain().get(tie.chain), `chain-${tie.chain}`);
    else if (holders.has(tie.address)) place(set, holders.get(tie.address));
    else {
      // An address that nobody holds can be handed out at any moment, and its new holder would rely on these rules.
      const free = { ...set, vetoedBy: [...(set.vetoedBy ?? []), NEXT_ADDRESS] };
      place(free, formerHolders().get(tie.address), tie.doubtful ? undefined : `address-${tie.address}`);
    }
  };

  rules.forEach(placeRules);
  for (const set of nativeRules) {
    const { tie, addresses } = set;
    if (tie.by === 'comment') place(set, [tie]);
    else if (tie.by === 'hash' && !set.unreadable && !addresses.some((address) => holders.has(address))) {
      place({ ...set, vetoedBy: [...addresses.map(addressUse), NEXT_ADDRESS] }, undefined, `masquerade-${tie.hash}`);
    }
  }
  for (const source of host.of(readers.zoneSources)) {
    if (!holders.has(source.address)) place(source, undefined, `firewalld-${source.address}`);
  }
  for (const cache of caches) place(cache, [cache]);
  for (const lease of leases) {
    if (lease.holder !== '') place(lease, [lease]);
    else if (!holders.has(lease.address)) place(lease, undefined, `address-${lease.address}`);
  }
  const named = [...leases, ...caches, ...commented];
  const hostPorts = placeHostPorts([...rules, ...nativeRules], { sandboxes, named, holders, caches });
  byHolder.push(...hostPorts.held);
  return {
    byHolder: new Map([...collate(byHolder)].map(([holder, all]) => [holder, leaseAfterRules(holder, all)])),
    unused: new Map([
      ...[...collate(unused)].filter(([, resources]) => takesOwnerless(resources)),
      ...collate(hostPorts.unused),
    ]),
  };
}

/** Completes what a comment leaves out: the ID that was cut from it, or the network of a portmap rule. */
function withHolders(
  host: Observation,
  readers: NetworkReaders,
  holderOf: (namespace: Namespace) => string | undefined,
): NativeRuleSet[] {
  const [sets, caches] = [host.of(readers.nativeRules), host.of(readers.caches)];
  if (sets.length === 0) return [];
  const known = new Set([
    ...[...host.of(readers.leases), ...caches].map(({ holder }) => holder),
    ...[...sets, ...host.of(readers.rules)].map(({ tie }) => (tie.by === 'comment' ? tie.holder : undefined)),
    ...host.of(readers.namespaces).map(holderOf),
  ]);
  const byHash = memoize((device: string) => groupBy(known, (id) => (id ? [attachmentHash(device, id)] : [])));
  const cached = new Set(caches.map(({ holder }) => holder));
  const networkAround = ([address = '']: readonly string[]): string | undefined =>
    caches.find(({ subnets }) => subnets?.some((subnet) => inSubnet(address, subnet)))?.network;

  return sets.map((set) => {
    const { tie } = set;
    if (tie.by === 'sandbox') return set;
    const holder = tie.by === 'comment' ? tie.holder : byHash(tie.device).get(tie.hash)?.[0];
    if (!holder) return set;
    const network = tie.network ?? (cached.has(holder) ? undefined : networkAround(set.addresses));
    return { ...set, tie: { by: 'comment', network, holder } };
  });
}

/**
 * Safety rule 4: rules that stay keep their lease, also when `--collect` leaves their kind out. Native rules keep the
 * CNI result too, since nothing else shows them on a host without nft.
 */
function leaseAfterRules(holder: string, resources: readonly Resource[]): Resource[] {
  const use: Use = { is: 'network', holder };
  const hasNative = resources.some(({ kind }) => kind === 'nftables');
  return resources.map((one) => {
    if (one.kind === 'nftables' || (one.kind === 'iptables' && one.tie.by !== 'address'))
      return copyWith(one, { uses: [use] });
    const waits = one.kind === 'ip-lease' || (one.kind === 'cni-cache' && hasNative);
    return waits ? copyWith(one, { vetoedBy: [...(one.vetoedBy ?? []), use] }) : one;
  });
}

/** The CNI network that a resource names. */
export function networkOf(resource: Resource): string | undefined {
  if (resource.kind === 'iptables') return resource.tie.by === 'comment' ? resource.tie.network : undefined;
  if (resource.kind === 'nftables') return resource.tie.by === 'sandbox' ? undefined : resource.tie.network;
  return 'network' in resource ? resource.network : undefined;
}

/** The processes in an owner's namespaces that are not known to be its own. Any runtime may have put a task there. */
export function occupantsOf(
  namespaces: readonly Namespace[],
  containers: readonly Resource[],
  known: readonly ProcessFacts[],
): string[] {
  return namespaces
    .flatMap(({ processes }) => processes)
    .filter(
      ({ pid, container }) => !containers.some(({ id }) => id === container) && !known.some((one) => one.pid === pid),
    )
    .map((process) => `process ${process.pid} (${programOf(process)}) runs in its network namespace`);
}
