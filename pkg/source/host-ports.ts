// CRI-O's host-port rules name their sandbox only by a hash, so each ID that the host knows is tried.
import { crioHash } from '../collector/crio-hash.ts';
import { isPortOf } from '../collector/iptables/crio.ts';
import type { CniCache, NativeRuleSet, RuleSet } from '../model/kinds/network.ts';
import type { Resource } from '../model/resource.ts';

type Rules = RuleSet | NativeRuleSet;

export const isCrios = (one: Resource): boolean =>
  (one.kind === 'iptables' || one.kind === 'nftables') && (one.tie.by === 'hostport' || one.tie.by === 'sandbox');

export interface HostPortFacts {
  /** The IDs that a CRI runtime lists. Without them, nothing is placed. */
  readonly sandboxes?: Iterable<string>;
  /** The leases, CNI results and rules that name an ID. */
  readonly named: readonly { readonly holder?: string }[];
  /** Who has each address now. An undefined holder is somebody we cannot name. */
  readonly holders: ReadonlyMap<string, readonly { holder?: string }[]>;
  readonly caches: readonly CniCache[];
}

/** Whether rules whose hash fits no known sandbox are proved to serve no pod. */
function isLeftOver({ tie, addresses, ports = [] }: Rules, { holders, caches }: HostPortFacts): boolean {
  const users = addresses.flatMap((address) => holders.get(address) ?? []);
  // These stay while the address is in use. They are shown meanwhile only if they take up a port.
  if (tie.by === 'sandbox') return users.length === 0 || ports.length > 0;
  if (tie.by !== 'hostport' || !tie.pod || addresses.length === 0) return false;
  // The hash has the host address as the pod's spec spells it, so a live pod's may not fit either.
  const isAnotherPod = (holder: string | undefined): boolean =>
    caches.some((cache) => cache.holder === holder && (cache.pod?.uid ?? tie.pod) !== tie.pod);
  return users.every(({ holder }) => isAnotherPod(holder));
}

/** Pure. A set that is in neither list may be a live pod's, and is left alone. */
export function placeHostPorts(
  sets: readonly Rules[],
  facts: HostPortFacts,
): { held: [holder: string, Rules][]; unused: [id: string, Rules][] } {
  const placed: ReturnType<typeof placeHostPorts> = { held: [], unused: [] };
  if (!facts.sandboxes || !sets.some(isCrios)) return placed;
  const known = [...new Set([...facts.sandboxes, ...facts.named.flatMap(({ holder }) => holder ?? [])])];
  const byHash = new Map(known.map((id) => [crioHash(id), id]));
  for (const set of sets) {
    const { tie, addresses } = set;
    if (tie.by !== 'hostport' && tie.by !== 'sandbox') continue;
    // The holder of its address is nearly always the one, which spares trying all the others.
    const likely = addresses.flatMap((address) => facts.holders.get(address) ?? []).flatMap((one) => one.holder ?? []);
    const holder = tie.by === 'sandbox' ? byHash.get(tie.hash) : [...likely, ...known].find((id) => isPortOf(tie, id));
    if (holder) placed.held.push([holder, set]);
    else if (isLeftOver(set, facts)) placed.unused.push([`hostport-${tie.hash}`, set]);
  }
  return placed;
}
