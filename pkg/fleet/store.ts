import type { Leak, NodeReport } from '../report/objects.ts';

export type FleetObject = Leak | NodeReport;

/** An object as the store has it. Anyone may have edited its status. */
export type Stored<T extends FleetObject> = Pick<T, 'apiVersion' | 'kind' | 'spec'> & {
  readonly metadata: T['metadata'] & {
    /** Differs for an object that was created again under the same name. */
    readonly uid: string;
    /** Grows with each change of the spec. */
    readonly generation: number;
    /** A number that grows with each write. */
    readonly resourceVersion: string;
    readonly creationTimestamp: string;
    readonly annotations?: Readonly<Record<string, string>>;
    readonly deletionTimestamp?: string;
  };
  readonly status?: Partial<T['status']>;
};

/** The objects of one kind: all of them, or those of the node with this key. */
export interface Selection<T extends FleetObject> {
  readonly kind: T['kind'];
  readonly node?: string;
}

export interface Watch<T extends FleetObject> extends Selection<T> {
  readonly from: string;
  readonly seconds: number;
  readonly changed: (object: Stored<T>, isDeleted: boolean) => void;
}

export interface LeakEvent {
  readonly leak: Stored<Leak>;
  /** A second event with this name is a conflict. */
  readonly name: string;
  readonly time: Date;
  readonly reason: string;
  readonly type: 'Normal' | 'Warning';
  readonly message: string;
}

/** The election's record. It has no version until it has been written. */
export interface Lease {
  readonly metadata?: { readonly name?: string; readonly resourceVersion?: string };
  readonly spec?: {
    readonly holderIdentity?: string;
    readonly leaseDurationSeconds?: number;
    readonly acquireTime?: Date;
    readonly renewTime?: Date;
    readonly leaseTransitions?: number;
  };
}

/** `expired`: the store no longer has the changes that a watch asked for. */
export type Refusal = 'conflict' | 'not-found' | 'expired' | 'other';

export class Refused extends Error {
  readonly refusal: Refusal;

  constructor(refusal: Refusal, message: string) {
    super(message);
    this.refusal = refusal;
  }
}

export const isRefusal = (error: unknown, ...refusals: Refusal[]): boolean =>
  error instanceof Refused && refusals.includes(error.refusal);

/**
 * Where the fleet's state is kept: a scheduler's own replicated store.
 *
 * Every read is consistent, and a list is whole or fails. A call throws Refused when the store answered and did not do
 * it. After any other error, a write may or may not have happened. A write is never sent twice. A write of something
 * that was read is a compare-and-set: it is a conflict if the version has changed since.
 *
 * A store is a plain object, and each of its functions takes one request and a signal, so `fenced` can wrap them all.
 */
export interface Store {
  list<T extends FleetObject>(of: Selection<T>, signal?: AbortSignal): Promise<{ version: string; items: Stored<T>[] }>;
  /** Reports each change after a version, in order, for up to `seconds`. Returns the version to go on from. */
  watch<T extends FleetObject>(watch: Watch<T>, signal: AbortSignal): Promise<string>;
  /** It is a conflict if the name is taken. */
  create<T extends FleetObject>(object: Omit<T, 'status'>, signal?: AbortSignal): Promise<Stored<T>>;
  /** Adds these labels to the object of this name, whatever its version. */
  label<T extends FleetObject>(object: Pick<T, 'kind' | 'metadata'>, signal?: AbortSignal): Promise<Stored<T>>;
  /** Writes only the status. */
  setStatus<T extends FleetObject>(object: Stored<T>, signal?: AbortSignal): Promise<Stored<T>>;
  delete<T extends FleetObject>(object: Stored<T>, signal?: AbortSignal): Promise<unknown>;
  /** Deletes them whatever their versions. */
  deleteLeaksOf(node: string, signal?: AbortSignal): Promise<unknown>;
  recordEvent(event: LeakEvent, signal?: AbortSignal): Promise<unknown>;
  /** Whether the scheduler has a node of this name. */
  hasNode(name: string, signal?: AbortSignal): Promise<boolean>;
  readLease(name: string, signal?: AbortSignal): Promise<Lease | undefined>;
  /** Creates a lease that has no version. */
  writeLease(lease: Lease, signal?: AbortSignal): Promise<Lease>;
}
