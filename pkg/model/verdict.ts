import type { Resource } from './resource.ts';

/** A CamelCase reason for programs, and a sentence for people. */
export interface Cause {
  readonly reason: string;
  readonly message: string;
}

/** A reason to keep some of a leak's resources until an approval. */
export interface PartialHold extends Cause {
  readonly keeps: (resource: Resource) => boolean;
}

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
  readonly tasks: readonly TaskStop[];
}

/** The server gave no usable answer. Nothing happens, and the pass is blind. */
export interface Unknown extends Cause {
  readonly is: 'unknown';
}

/** Wanted, stopping, supervised, or not ours. */
export interface Keep extends Cause {
  readonly is: 'keep';
  /** What an operator should hear about it all the same. */
  readonly findings: readonly Cause[];
}

export interface Unwanted extends Cause {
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
  /** Why it waits for an approval. */
  readonly held?: Cause;
  readonly partlyHeld?: readonly PartialHold[];
  /** Why it must stay, whatever is approved. */
  readonly firmHold?: Cause;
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

/** The verdict that the brake counts. */
export const FORGOTTEN = 'Forgotten';

/** Thrown when a source or the host cannot be seen. The reason becomes a metric label, so it never holds outside text. */
export class Blind extends Error implements Cause {
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** For a file of allocgc's own, which only root may open. */
export const explained = (error: unknown): string =>
  messageOf(error) + (messageOf(error).startsWith('EACCES') ? '. Run allocgc as root.' : '');

export const causeOf = (error: unknown, otherwise: string): Cause => ({
  reason: error instanceof Blind ? error.reason : otherwise,
  message: messageOf(error),
});
