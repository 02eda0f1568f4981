// What the schedulers' servers keep for an owner.
import type { OfKind, Shared } from './common.ts';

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

export interface VolumeClaim extends OfKind<'csi-claim', 'detach'>, OfAllocation, Shared {
  readonly volume: string;
  /** The server does not report this. The source adds it, from the allocation. */
  readonly node?: string;
}

/** These have no collector. */
export type ReportedRecord = OfKind<'task' | 'address' | 'volume-attachment', 'deregister' | 'detach'>;
