import type {
  Blindness,
  BlindReason,
  Cause,
  Finding,
  FindingReason,
  HoldReason,
  KeepReason,
  LeakReason,
  SourceHoldReason,
} from './reason.ts';
import type { Resource } from './resource.ts';

export interface Hold<R extends HoldReason = HoldReason> extends Cause<R> {
  /** Set when it keeps only some of a leak's resources. */
  readonly keeps?: (resource: Resource) => boolean;
}

export type SourceHold = Hold<SourceHoldReason>;

export interface TaskStop {
  readonly name: string;
  /** Lower tiers end before higher ones are signalled. */
  readonly tier: number;
  /** Absent: the runtime's own stop signal. */
  readonly signal?: string;
  readonly timeoutMs: number;
}

/** How the scheduler would have stopped an owner. */
export interface StopPlan {
  readonly delayMs: number;
  /**
   * One period that all tasks and their hooks share. A tier then waits for those before it only until the period is
   * over, and a task's `timeoutMs` is the least that it gets after its signal.
   */
  readonly periodMs?: number;
  readonly tasks: readonly TaskStop[];
}

/** The server gave no usable answer. Nothing happens, and the pass is blind. */
export interface Unknown extends Blindness {
  readonly is: 'unknown';
}

/** Wanted, stopping, supervised, or not ours. */
export interface Keep extends Cause<KeepReason | FindingReason> {
  readonly is: 'keep';
  /** What an operator should know about it. */
  readonly findings: readonly Finding[];
}

export interface Unwanted extends Cause<LeakReason> {
  readonly is: 'unwanted';
  /** What to call the owner in a sentence: "failed allocation". */
  readonly noun: string;
  /** The facts behind the verdict, for the audit log. The first is the server's answer. */
  readonly evidence: readonly string[];
  /** Safety rule 2: what showed that it is this node's, if that was checked. */
  readonly proof?: string;
  /** The owner can never be wanted again. */
  readonly final: boolean;
  /** What the scheduler keeps on purpose. */
  readonly spare: readonly Resource[];
  /** Why the source would keep it, or a part of it. */
  readonly holds: readonly SourceHold[];
  /** Names the circumstances of the verdict. When they change, a running owner's grace starts again. */
  readonly basis: string;
  /** Time that the scheduler may still need, on top of the grace. */
  readonly extraGraceMs?: number;
  /**
   * Safety rule 12: the scheduler's agent may be removing it itself, and gets this long. Neither a short grace nor an
   * outage shortens that, and it starts again when the basis changes.
   */
  readonly leastGraceMs?: number;
  readonly stop?: StopPlan;
}

export type Verdict = Unknown | Keep | Unwanted;

/** Thrown when a source or the host cannot be seen. */
export class Blind extends Error implements Blindness {
  readonly reason: BlindReason;

  constructor(reason: BlindReason, message: string) {
    super(message);
    this.reason = reason;
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** For a file of allocgc's own, which only root may open. */
export const explained = (error: unknown): string =>
  messageOf(error) + (messageOf(error).startsWith('EACCES') ? '. Run allocgc as root.' : '');

export const causeOf = (error: unknown, otherwise: BlindReason): Blindness => ({
  reason: error instanceof Blind ? error.reason : otherwise,
  message: messageOf(error),
});
