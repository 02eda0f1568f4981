import type { FleetControlObject, Leak, NodeReport } from '../../report/objects.ts';

export type NodeObject = Leak | NodeReport;
export type FleetObject = NodeObject | FleetControlObject;

/** Which program last wrote some fields of an object. */
interface ManagedFields {
  readonly manager?: string;
  readonly time?: string;
  readonly subresource?: string;
  readonly fieldsV1?: FieldSet;
}

export interface FieldSet {
  readonly [field: string]: FieldSet | undefined;
}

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
    readonly managedFields?: readonly ManagedFields[];
  };
  readonly status?: T extends NodeObject ? Partial<T['status']> : undefined;
};

/** The objects of one kind: all of them, or those of the node with this key. Only a Leak is selected by its label, and not by its name. */
export interface Selection<T extends FleetObject> {
  readonly kind: T['kind'];
  readonly node?: string;
}

export interface List<T extends FleetObject> {
  /** It has every change up to this version. */
  readonly version: string;
  readonly items: Stored<T>[];
}

export interface Watch<T extends FleetObject> extends Selection<T> {
  readonly from: string;
  readonly seconds: number;
  readonly changed: (object: Stored<T>, isDeleted: boolean) => void;
}

export interface NewEvent {
  readonly about: {
    readonly apiVersion: string;
    readonly kind: string;
    readonly name: string;
    readonly uid: string;
    readonly namespace?: string;
  };
  /** The node that tells it. */
  readonly host: string;
  /** A second event with this name is a conflict. */
  readonly name: string;
  readonly time: Date;
  readonly reason: string;
  readonly type: 'Normal' | 'Warning';
  readonly message: string;
}

/** The pod of one of the chart's agents. */
export interface AgentPod {
  readonly name: string;
  readonly namespace: string;
  readonly node?: string;
  readonly isRunning: boolean;
  /** That of its container's last run, if one has ended. */
  readonly exitCode?: number;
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

/** An operator's change of a spec. */
export interface Edit<T extends FleetObject> {
  readonly kind: T['kind'];
  readonly name: string;
  /** Makes it a compare-and-set. */
  readonly resourceVersion?: string;
  /** A JSON merge patch: null deletes a field. */
  readonly spec: Readonly<Record<string, unknown>>;
  readonly manager: string;
}

/**
 * The calls to a Kubernetes API server that the fleet needs.
 *
 * Every read but `listCached` is consistent, and a list is whole or fails. A call throws Refused when the server
 * answered and did not do it. A write is never sent twice. A write of something that was read is a compare-and-set: it
 * is a conflict if the version has changed since.
 */
export interface ObjectApi {
  list<T extends FleetObject>(of: Selection<T>, signal?: AbortSignal): Promise<List<T>>;
  /** From the API server's cache, which may be behind by any time. */
  listCached<T extends FleetObject>(of: Selection<T>, signal?: AbortSignal): Promise<List<T>>;
  /** How many objects of a kind there are, or Infinity if the server does not say, and the store's present version. */
  count(kind: FleetObject['kind'], signal?: AbortSignal): Promise<{ count: number; version: string }>;
  /** Reports each change after a version, in order, for up to `seconds`. Returns the version to go on from. */
  watch<T extends FleetObject>(watch: Watch<T>, signal: AbortSignal): Promise<string>;
  /** It is a conflict if the name is taken. */
  create<T extends FleetObject>(object: Omit<T, 'status'>, signal?: AbortSignal): Promise<Stored<T>>;
  /** Adds these labels to the object of this name, whatever its version. */
  label<T extends FleetObject>(object: Pick<T, 'kind' | 'metadata'>, signal?: AbortSignal): Promise<Stored<T>>;
  /** Sets these annotations on the object of this name, whatever its version. */
  annotate(
    change: { kind: FleetObject['kind']; name: string; annotations: Readonly<Record<string, string>> },
    signal?: AbortSignal,
  ): Promise<unknown>;
  edit<T extends FleetObject>(edit: Edit<T>, signal?: AbortSignal): Promise<Stored<T>>;
  /** Writes only the status. */
  setStatus<T extends FleetObject>(object: Stored<T>, signal?: AbortSignal): Promise<Stored<T>>;
  delete<T extends FleetObject>(object: Stored<T>, signal?: AbortSignal): Promise<unknown>;
  /** Deletes them whatever their versions. */
  deleteLeaksOf(node: string, signal?: AbortSignal): Promise<unknown>;
  recordEvent(event: NewEvent, signal?: AbortSignal): Promise<unknown>;
  /** Those in the caller's own namespace. */
  listAgentPods(nothing?: undefined, signal?: AbortSignal): Promise<AgentPod[]>;
  /** Whether the scheduler has a node of this name. */
  hasNode(name: string, signal?: AbortSignal): Promise<boolean>;
  /** The caller's user name. Undefined before Kubernetes 1.28. */
  whoAmI(nothing?: undefined, signal?: AbortSignal): Promise<string | undefined>;
  readLease(name: string, signal?: AbortSignal): Promise<Lease | undefined>;
  /** Creates a lease that has no version. */
  writeLease(lease: Lease, signal?: AbortSignal): Promise<Lease>;
}
