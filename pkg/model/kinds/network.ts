// What the CNI plugins make for a workload.
import type { OfKind, Port, Shared } from './common.ts';
import type { ProcessFacts } from './runtime.ts';

export interface FirewallRule {
  readonly table: string;
  readonly chain: string;
  /** The words after the chain's name, unquoted. */
  readonly args: readonly string[];
  /** The same words exactly as saved, which is how a deletion names the rule. */
  readonly text: string;
}

/** CRI-O's chains for one host port. Their name is a hash of the sandbox's ID and of this port. */
export interface HostPortTie {
  readonly by: 'hostport';
  readonly hash: string;
  readonly port: Port;
  /** The UID in their comment. */
  readonly pod?: string;
}

/** What ties a set of rules to an owner. */
export type Tie =
  | { readonly by: 'comment'; readonly network: string; readonly holder: string }
  /** A chain that nothing jumps to, and whose rules carry no ID. Its name is a hash of the ID. */
  | { readonly by: 'chain'; readonly chain: string }
  /** `doubtful`: an operator's own rule would look the same. */
  | { readonly by: 'address'; readonly address: string; readonly doubtful: boolean }
  | HostPortTie;

/** What the CNI plugins wrote for one attachment, in one backend and address family. */
export interface RuleSet extends OfKind<'iptables', 'rules'>, Shared {
  /** The host ports that it forwards. */
  readonly ports?: readonly Port[];
  /** As `nft/ipv4`. */
  readonly firewall: string;
  readonly tie: Tie;
  /** Its rules in shared chains. */
  readonly entries: readonly FirewallRule[];
  /** Its own chains, all in the nat table. */
  readonly chains: readonly string[];
  /** The workload's addresses, as the rules name them. */
  readonly addresses: readonly string[];
  /** Why it cannot be removed: one of its rules has a shape that is not known. */
  readonly unreadable?: string;
}

export interface NativeTable {
  readonly family: string;
  readonly table: string;
}

export interface NativeRule {
  readonly chain: string;
  /** It names this rule only for as long as the table is not made again. */
  readonly handle: number;
  readonly comment: string;
  /** What it does, in a form that compares as text. */
  readonly text: string;
  /** The workload's address. */
  readonly address: string;
  readonly forwards?: Port;
  /** allocgc left it in place of the rules, until their flows are deleted. */
  readonly isMarker: boolean;
}

/** An element that CRI-O added to one of its maps or to its set. */
export interface NativeElement {
  /** That of the map or the set. */
  readonly name: string;
  readonly key: readonly (string | number)[];
  /** All of it, in a form that compares as text. */
  readonly text: string;
  /** The workload's address. */
  readonly address: string;
  readonly forwards?: Port;
}

export type NativeTie =
  /** portmap's comment names no network. */
  | { readonly by: 'comment'; readonly network?: string; readonly holder: string }
  /** The comment was cut. Its hash is that of the interface's name and the whole ID. */
  | { readonly by: 'hash'; readonly network?: string; readonly device: string; readonly hash: string }
  /** CRI-O's hash of the sandbox's ID. */
  | { readonly by: 'sandbox'; readonly hash: string };

/** What a CNI plugin wrote for one attachment, in one nftables table of its own. */
export interface NativeRuleSet extends OfKind<'nftables', 'rules'>, Shared {
  readonly ports?: readonly Port[];
  readonly place?: NativeTable;
  readonly tie: NativeTie;
  readonly rules: readonly NativeRule[];
  readonly elements?: readonly NativeElement[];
  readonly addresses: readonly string[];
  /** Why its rules are not known. It then cannot be removed. Without a `place`, only a CNI result shows them. */
  readonly unreadable?: string;
}

/** A workload's address as a source of a firewalld zone. It names no owner, so an operator's own looks the same. */
export interface ZoneSource extends OfKind<'firewalld', 'rules'> {
  readonly zone: string;
  /** As firewalld spells it. */
  readonly source: string;
  readonly address: string;
}

export interface Lease extends OfKind<'ip-lease', 'lease'>, Shared {
  readonly network: string;
  readonly address: string;
  /** The CNI container ID. Empty for an empty file; undefined for one that cannot be understood. */
  readonly holder: string | undefined;
}

export interface CachedResult {
  readonly network: string;
  readonly holder: string;
  /** The addresses that it was given. They may have been reused, which is why a cached DEL is never replayed. */
  readonly addresses: readonly string[];
  /** Those addresses with their prefix lengths. */
  readonly subnets?: readonly string[];
  /** The name of its namespace under /var/run/netns. */
  readonly namespace?: string;
  /** The pod that a CRI runtime made it for. */
  readonly pod?: { readonly uid: string; readonly name?: string; readonly namespace?: string };
  /** The lease directories that its configuration names. */
  readonly pools?: readonly string[];
  readonly hasPortmap?: boolean;
  /**
   * Set when its rules may be native ones. `unknown`: the host has no iptables, so the plugins took nftables, unless
   * the runtime brought an iptables of its own.
   */
  readonly backend?: 'nftables' | 'unknown';
}

export interface CniCache extends OfKind<'cni-cache', 'cni-cache'>, CachedResult, Shared {}

export interface NamespaceFacts {
  /** Its name under /var/run/netns. Only a named namespace can be removed; the others count as users of addresses. */
  readonly name?: string;
  /** CRI-O names it by a bare UUID, as Nomad does. But CRI-O also mounts a UTS namespace of that name. */
  readonly ofCrio?: boolean;
  /** As `net:[4026532311]`. Absent for a file that nothing is mounted on. */
  readonly inode?: string;
  readonly addresses: readonly string[];
  readonly processes: readonly ProcessFacts[];
}

export interface Namespace extends OfKind<'netns', 'netns'>, Shared, NamespaceFacts {}
