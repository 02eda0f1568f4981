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

/** What ties a set of rules to an owner. */
export type Tie =
  | { readonly by: 'comment'; readonly network: string; readonly holder: string }
  /** A chain that nothing jumps to, and whose rules carry no ID. Its name is a hash of the ID. */
  | { readonly by: 'chain'; readonly chain: string }
  /** `doubtful`: an operator's own rule would look the same. */
  | { readonly by: 'address'; readonly address: string; readonly doubtful: boolean };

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
  /** The backend of a pod's portmap plugin. Absent without that plugin. */
  readonly portmap?: string;
}

export interface CniCache extends OfKind<'cni-cache', 'cni-cache'>, CachedResult {}

export interface NamespaceFacts {
  /** Its name under /var/run/netns. Only a named namespace can be removed; the others count as users of addresses. */
  readonly name?: string;
  /** As `net:[4026532311]`. Absent for a file that nothing is mounted on. */
  readonly inode?: string;
  readonly addresses: readonly string[];
  readonly processes: readonly ProcessFacts[];
}

export interface Namespace extends OfKind<'netns', 'netns'>, Shared, NamespaceFacts {}
