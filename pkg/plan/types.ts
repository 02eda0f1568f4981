import type { Hook, HookEnd } from '../model/hook.ts';
import type { Owner } from '../model/owner.ts';
import type { Resource, Runnable } from '../model/resource.ts';
import type { ServerAnswer } from '../model/source.ts';
import type { Step } from '../model/step.ts';
import type { Use } from '../model/use.ts';
import type { Unwanted } from '../model/verdict.ts';

/** The owners that an operator has put out of reach. */
export interface Exemptions {
  readonly namespaces: readonly string[];
  readonly jobs: readonly string[];
  /** Without a value, any value matches. */
  readonly labels: readonly { readonly key: string; readonly value?: string }[];
}

export interface Policy {
  /** `scan` never acts, `report` acts on approved leaks only. */
  readonly mode: 'scan' | 'report' | 'enforce';
  readonly graceMs: number;
  readonly collect: ReadonlySet<string>;
  readonly exempt?: Exemptions;
  readonly maxBackoffMs: number;
  readonly keepCollectedMs?: number;
  /** Who gives the approvals of a sweep. It is only recorded. */
  readonly operator?: string;
  /** Owners that this process leaves to others. They are still judged and timed. */
  readonly skips?: (owner: Owner) => boolean;
}

/** What became of one step for one owner. */
export interface Outcome {
  readonly owner: Owner;
  readonly step: Step;
  readonly removed: readonly Resource[];
  readonly signalled: readonly Signal[];
  readonly error?: string;
}

/** A hook that this process has started. It still runs unless it has `ended`. */
export interface HookReport {
  readonly owner: Owner;
  readonly task: string;
  readonly ended?: HookEnd;
}

/** One observation, with its verdicts. */
export interface PlanInput {
  readonly answers: readonly ServerAnswer[];
  /** Every resource on the host, whoever owns it. */
  readonly resources: readonly Resource[];
  /** Steps that ended before the host was read. */
  readonly outcomes: readonly Outcome[];
  readonly hooks?: readonly HookReport[];
  /** Keys of the owners with a step under way. */
  readonly busy: ReadonlySet<string>;
  /** IDs of the owners that an operator approves with this pass. */
  readonly approve: ReadonlySet<string>;
  /** Time that counts since the ledger's last pass. */
  readonly elapsedMs: number;
  readonly wall: string;
}

export interface Signal {
  readonly resource: Runnable;
  readonly task: string;
  /** Absent: the resource's usual stop signal. */
  readonly name?: string;
  /** The kill timeout has passed. */
  readonly forced: boolean;
  /** Set when this starts the task's hook. Its signal follows in a later step. */
  readonly hook?: Hook;
  /** How long the task, or the hook, has to end. */
  readonly timeoutMs: number;
  /** What is left of a shared period. */
  readonly leftMs?: number;
  /** For the audit log. */
  readonly note?: string;
}

/** An owner whose teardown is due. */
export interface Intent {
  readonly owner: Owner;
  readonly verdict: Unwanted;
  /** All that is to be removed, in this stage and later ones. */
  readonly resources: readonly Resource[];
}

/** An owner whose teardown may go on now, with nothing to wait for. */
export interface Work extends Intent {
  readonly approved: boolean;
  /** Who approved it, if that is known. */
  readonly approvedBy?: string;
  /** The fleet brake would keep some of it. */
  readonly isBrakeable: boolean;
  /** The only step whose stage may run. */
  readonly next: Step;
  readonly signals: readonly Signal[];
  /** Whether anyone but this owner holds `use`. */
  isShared(use: Use): boolean;
}
