import type { Check } from './check.ts';
import type { Clock } from './clock.ts';
import { isCollector, type Observation, type OptionalDaemon, type Reader } from './collector.ts';
import type { Port } from './kinds/common.ts';
import type { Owner, OwnerOnHost, Traits } from './owner.ts';
import type { Blindness } from './reason.ts';
import type { Kind } from './resource.ts';
import type { Use } from './use.ts';
import type { Verdict } from './verdict.ts';

export interface JudgedOwner extends OwnerOnHost {
  readonly verdict: Verdict;
  /** What the ledger keeps for the source: JSON, versioned by the source, opaque to others. */
  readonly memo?: unknown;
  /** Those that this pass has found. */
  readonly traits?: Traits;
  /** How the brake counts it. A source leaves this out when the owner's liveness and verdict are enough. */
  readonly brakeFacts?: BrakeFacts;
}

export interface BrakeFacts {
  readonly mayRun: boolean;
  /** The server has no record of it. */
  readonly forgotten: boolean;
  /** The brake counts the owners of each node by themselves, and all of a source's together. */
  readonly node?: string;
}

/** What the server gave to an owner that is kept, whether or not the host shows it yet. */
export interface Claim {
  readonly by: string;
  /** As its operator names it, such as `default/web2`. */
  readonly workload?: string;
  /** Given where the owner can be told that a leak has its port. */
  readonly owner?: Owner;
  readonly ports: readonly Port[];
  readonly uses: readonly Use[];
}

export interface Verdicts {
  readonly judged: readonly JudgedOwner[];
  readonly claims: readonly Claim[];
  /** As a memo, but about the servers as a whole. */
  readonly history?: unknown;
  /** A cache of the server's answered, which may be old. */
  readonly isCached?: boolean;
  /** Who answered. The ledger adopts the first cluster that knows this node, and believes no other. */
  readonly cluster: {
    readonly id: string;
    readonly knowsNode: boolean;
    /** The settings that choose it. Given, it also means that a cluster is not believed until it has known this node. */
    readonly hint?: string;
  };
}

/** What the ledger has kept for a source, by owner ID. */
export type Memos = ReadonlyMap<string, unknown>;

export interface JudgeContext {
  readonly host: Observation;
  readonly signal: AbortSignal;
  readonly memos: Memos;
  readonly history?: unknown;
  /** The kinds that may be removed. */
  readonly collect: ReadonlySet<string>;
  /** No step follows this answer, so a cache of the server's may give it. */
  readonly mayUseCache?: boolean;
  /** The ledger has no cluster for this source yet, and may adopt the one that answers. */
  readonly isClusterNew?: boolean;
}

export interface Watching {
  readonly clock: Clock;
  /** Asks for a pass within this time. */
  readonly wake: (ms: number) => void;
  readonly stop: AbortSignal;
}

/** A scheduler. On a node, it only ever reads from its server. */
export interface Source<H extends OwnerOnHost = OwnerOnHost> {
  readonly name: string;
  /** Only a failure of one of these readers makes it blind, and not that of an optional one. */
  readonly needs: readonly Reader[];
  /** How long its readers may take together, where that is longer than a host needs. */
  readonly observeMs?: number;
  /** The one of `needs` that gives the scheduler's ID for this node, where that is not its name. */
  readonly node?: Reader<{ readonly nodeId: string }>;
  /** Whether this has the form of one of its owners' full IDs. */
  isId(text: string): boolean;
  /** The names by which an exemption can mean this job. By default only its own. */
  readonly jobNames?: (job: string) => readonly string[];
  /** Pure: each owner with its resources. */
  attribute(host: Observation, memos: Memos): readonly H[];
  /** Asks the server, then gives every owner a verdict. Throws when the server as a whole cannot be seen. */
  judge(owners: readonly H[], context: JudgeContext): Promise<Verdicts>;
  /** From now on, it may wait for its server's changes between passes. Losing every such change costs only time. */
  watch?(watching: Watching): void;
  /** For `doctor`, after a good pass: problems that only a later pass would meet, such as a missing permission. */
  examine?(host: Observation, signal: AbortSignal): Promise<Check[]>;
}

/** Why an optional daemon's resources could not be listed. */
export interface Unseen extends Blindness {
  readonly daemon: string;
  readonly kinds: readonly string[];
}

/** One source's verdicts on one observation. */
export interface ServerAnswer extends Pick<Source, 'jobNames'> {
  readonly source: string;
  readonly judged: readonly JudgedOwner[];
  readonly claims: readonly Claim[];
  /** Set when the source saw nothing that can be trusted: `judged` is then all Unknown, and may lack owners. */
  readonly blind?: Blindness;
  /** Set when the source saw all but some of the kinds that are collected. */
  readonly unseen?: Unseen;
  readonly nodeId?: string;
  /** The cluster for the ledger to adopt. */
  readonly cluster?: string;
  readonly history?: unknown;
}

/** Whether a verdict would cost the owner anything. */
export const isLeak = ({ verdict, resources }: Pick<JudgedOwner, 'verdict' | 'resources'>): boolean =>
  verdict.is === 'unwanted' && verdict.spare.length < resources.length;

export const nodeIdOf = ({ node }: Source, host: Observation): string | undefined => node && host.of(node)[0]?.nodeId;

/** Sources share their readers, so that the host is read once. */
export const readersOf = (sources: readonly Source[]): Reader[] => [...new Set(sources.flatMap(({ needs }) => needs))];

/** The kinds of resource that these sources can have. */
export function kindsOf(sources: readonly Source[]): Kind[] {
  return [...new Set(readersOf(sources).flatMap((reader) => (isCollector(reader) ? reader.kinds : [])))];
}

/** Why a pass is blind for this source, wholly or for some of its owners. */
export function blindness({ blind, judged }: ServerAnswer): Blindness | undefined {
  return blind ?? judged.map(({ verdict }) => verdict).find((verdict) => verdict.is === 'unknown');
}

export const daemonOf = (reader: Reader): OptionalDaemon | undefined =>
  isCollector(reader) ? reader.optional : undefined;

/** The failed listing that makes a source blind, if there is one. */
export const blindingFailure = ({ needs }: Source, { failures }: Observation): Blindness | undefined =>
  needs.map((reader) => (daemonOf(reader) ? undefined : failures.get(reader))).find(Boolean);

/** A daemon whose kinds are not collected is not missed. */
export function unseenIn({ needs }: Source, host: Observation, collect: ReadonlySet<string>): Unseen | undefined {
  for (const collector of needs.filter(isCollector)) {
    const [{ optional, kinds }, failure] = [collector, host.failures.get(collector)];
    if (optional && failure && kinds.some((kind) => collect.has(kind)))
      return { ...failure, daemon: optional.name, kinds };
  }
  return undefined;
}
