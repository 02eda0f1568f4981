import type { Check } from './check.ts';
import { isCollector, type Reader, type Observation } from './collector.ts';
import type { OwnerOnHost, Traits } from './owner.ts';
import type { Port } from './resource.ts';
import type { Cause, Verdict } from './verdict.ts';

export interface JudgedOwner extends OwnerOnHost {
  readonly verdict: Verdict;
  /** What the ledger keeps for the source: JSON, versioned by the source, opaque to others. */
  readonly memo?: unknown;
  /** As far as this look has learnt them. */
  readonly traits?: Traits;
  /** It may be running where we cannot look, on this node if that is known. The brake counts it as running. */
  readonly remote?: {
    readonly node?: string;
    /** The server has no record of it. That counts for the brake also where the verdict keeps it. */
    readonly forgotten?: boolean;
  };
}

/** What the server gave to an owner that is kept, whether or not the host shows it yet. */
export interface Claim {
  readonly by: string;
  readonly ports: readonly Port[];
  readonly uses: readonly string[];
}

export interface Verdicts {
  readonly judged: readonly JudgedOwner[];
  readonly claims: readonly Claim[];
  /** As a memo, but about the servers as a whole. */
  readonly history?: unknown;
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
}

/** A scheduler. On a node, it only ever reads from its server. */
export interface Source<H extends OwnerOnHost = OwnerOnHost> {
  readonly name: string;
  /** Only these can blind it. */
  readonly needs: readonly Reader[];
  /** Whether this has the form of one of its owners' full IDs. */
  isId(text: string): boolean;
  /** Pure: each owner with its resources. */
  attribute(host: Observation, memos: Memos): readonly H[];
  /** Asks the server, then gives every holding a verdict. Throws when the server as a whole cannot be seen. */
  judge(owners: readonly H[], context: JudgeContext): Promise<Verdicts>;
  /** For `doctor`, after a look that succeeded: what only a later one might find amiss, such as a right that is lacking. */
  examine?(host: Observation, signal: AbortSignal): Promise<Check[]>;
}

/** One source's part of one look. */
export interface ServerAnswer {
  readonly source: string;
  readonly judged: readonly JudgedOwner[];
  readonly claims: readonly Claim[];
  /** Set when the source saw nothing that can be trusted: `judged` is then all Unknown, and may lack owners. */
  readonly blind?: Cause;
  /** The cluster for the ledger to adopt. */
  readonly cluster?: string;
  readonly history?: unknown;
}

/** Whether a verdict would cost the owner anything. */
export const isLeak = ({ verdict, resources }: Pick<JudgedOwner, 'verdict' | 'resources'>): boolean =>
  verdict.is === 'unwanted' && verdict.spare.length < resources.length;

/** Sources share their readers, so that the host is read once. */
export const readersOf = (sources: readonly Source[]): Reader[] => [...new Set(sources.flatMap(({ needs }) => needs))];

/** The kinds of resource that these sources can have. */
export const kindsOf = (sources: readonly Source[]): string[] => [
  ...new Set(
    readersOf(sources)
      .filter(isCollector)
      .flatMap(({ kinds }) => kinds),
  ),
];

/** Why a pass is blind for this source, wholly or for some of its owners. */
export function blindness({ blind, judged }: ServerAnswer): Cause | undefined {
  return blind ?? judged.find(({ verdict }) => verdict.is === 'unknown')?.verdict;
}
