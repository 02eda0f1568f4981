// What the schedulers' servers keep for an owner.
import type { OfKind, ResourceRef, Shared } from './common.ts';

interface OfAllocation {
  readonly allocation: string;
  readonly namespace: string;
}

export interface Registration extends OfKind<'service', 'deregister'>, OfAllocation {
  readonly service: string;
  readonly job: string;
  readonly node: string;
  readonly modifyIndex: number;
}

/** A service or a sidecar in Consul's catalog. Its checks go with it. */
export interface CatalogService extends OfKind<'service', 'deregister'> {
  readonly via: 'consul-catalog';
  readonly allocation: string;
  readonly serviceId: string;
  readonly consulNode: string;
  /** The Consul agent of its node is alive, and would write it to the catalog again. */
  readonly hasAgent: boolean;
}

export interface VolumeClaim extends OfKind<'csi-claim', 'detach'>, OfAllocation, Shared {
  readonly volume: string;
  /** The server does not report this. The source adds it, from the allocation. */
  readonly node?: string;
}

/** A Kubernetes VolumeAttachment. Its ID is its name. */
export interface Attachment extends OfKind<'volume-attachment', 'detach'> {
  readonly uid: string;
  readonly volume: string;
  readonly node: string;
  readonly isNodeListed: boolean;
  /** Set when it has a deletionTimestamp: why it still exists. */
  readonly waitsFor?: string;
}

/** Ends the detail of an attachment that has a deletionTimestamp, so that a report shows it too. */
export const BEING_DELETED = ', being deleted';
export const isBeingDeleted = ({ kind, detail }: ResourceRef): boolean =>
  kind === 'volume-attachment' && detail.endsWith(BEING_DELETED);

/** These have no collector. */
export type ReportedRecord = OfKind<'task' | 'address', 'deregister' | 'detach'>;
