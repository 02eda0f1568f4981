import type { Check } from './check.ts';
import type { HookAction, StartedHook } from './hook.ts';
import type { Blindness } from './reason.ts';
import type { Kind, Resource } from './resource.ts';
import type { Use } from './use.ts';

/** What the readers of one observation share. */
export interface ReadContext {
  readonly signal: AbortSignal;
  /** Shares a read, such as the walk of /proc, among all readers of this observation. */
  once<T>(read: (context: ReadContext) => T): T;
  /** Reports something that could not be understood, and is therefore left alone. */
  note(text: string): void;
  /**
   * Set while host-local's lock is held, when the only question is who has begun to use these addresses since
   * `earlier`. A reader may leave out other addresses, and repeat from `earlier` what is slow to read.
   */
  readonly recheck?: { readonly addresses: ReadonlySet<string>; readonly earlier: Observation };
  /** What this pass is removing, as its last observation showed it. A reader may repeat what is slow to read of these. */
  readonly leaving?: readonly Resource[];
}

/** Lists facts of one sort. What is really absent is `[]`; what is unreadable throws. */
export interface Reader<T = unknown> {
  readonly name: string;
  list(context: ReadContext): Promise<readonly T[]> | readonly T[];
}

export interface Removal {
  /**
   * Aborts at the step's deadline. Call its `throwIfAborted` right before each change, also after any wait: that also
   * throws once an operator has paused the node or held an owner (safety rule 9).
   */
  readonly signal: AbortSignal;
  /** Whether anyone but this resource's owner holds `use`. */
  isShared(resource: Resource, use: Use): boolean;
  /** Leaves the rest of the step to a later pass, with a fresh verdict. That is not a failure. Throws. */
  readonly postpone: (why: string) => never;
  /** Absent when the caller has taken host-local's lock and checked the addresses itself. */
  readonly whileUnused?: WhileUnused;
}

/**
 * Safety rule 3, for whatever must stay once an address has a new user. Calls `work` under host-local's lock, on a
 * few items at a time, after the host has been read again. `work` gets a signal of its own, which aborts within a
 * second. Returns one outcome for each item, in order.
 */
export type WhileUnused = <T>(
  items: readonly T[],
  addressesOf: (item: T) => readonly string[],
  work: (some: readonly T[], signal: AbortSignal) => readonly Promise<void>[],
) => readonly Promise<void>[];

export type Release = () => void;

/** host-local's lock: while it is held, no CNI ADD can be given an address. */
export interface Guard {
  /** The last step that needs it. */
  readonly step: Resource['step'];
  /** @param onHeld is called when others begin to wait for us, if that is before it returns */
  acquire(signal: AbortSignal, onHeld?: () => void): Promise<Release>;
}

/** A daemon beside the scheduler, which many hosts do not have. */
export interface OptionalDaemon {
  /** As metrics and `doctor` name it. */
  readonly name: string;
  /** What to do when it cannot be listed. */
  readonly remedy: string;
  /** For `doctor`, after a good listing. Empty when the host does not have it. */
  examine(signal: AbortSignal): Promise<Check[]>;
}

/**
 * Lists and removes resources. Knows no scheduler.
 * It is only ever handed resources from its own latest listing, and every operation is idempotent.
 */
export interface Collector<R extends Resource = Resource> extends Reader<R> {
  readonly kinds: readonly Kind[];
  /** Set, here and on its resources, when another collector lists the same kind. */
  readonly via?: 'cri' | 'podman' | 'consul-agent' | 'consul-catalog';
  /** Starts removing the batch. Returns one outcome for each resource, in order, so that a slow one holds up no other. */
  remove(batch: readonly R[], removal: Removal): readonly Promise<void>[];
  /**
   * Signals a live resource without waiting for it to end. With no name, sends its usual stop signal. `signal` is as in
   * `Removal`. `timeoutMs` is how long it has to end, for a runtime that kills by itself.
   */
  kill?(resource: R, name: string | undefined, signal: AbortSignal, timeoutMs: number): Promise<void>;
  /** Resolves once the hook has begun, or has failed to. Nobody waits for its end longer than `timeoutMs`. */
  startHook?(resource: R, action: HookAction, signal: AbortSignal, timeoutMs: number): Promise<StartedHook>;
  readonly guard?: Guard;
  /** Set when no other step depends on its kinds. A listing that fails then blinds only those. */
  readonly optional?: OptionalDaemon;
}

export const isCollector = (reader: Reader): reader is Collector => 'remove' in reader;

/** What one observation found. */
export interface Observation {
  /** Empty for a reader that failed; nothing is judged on such an observation. */
  of<T>(reader: Reader<T>): readonly T[];
  readonly resources: readonly Resource[];
  readonly failures: ReadonlyMap<Reader, Blindness>;
  readonly notes: readonly string[];
}
