import type { Owner } from '../model/owner.ts';
import type { ResourceRef, Step } from '../model/resource.ts';

/** One line of the audit log: what is about to be done to one owner in one step, and why. */
export interface AuditRecord {
  readonly version: 1;
  readonly time: string;
  readonly action: 'signal' | 'remove';
  readonly step: Step;
  readonly owner: Owner;
  readonly reason: string;
  readonly evidence: readonly string[];
  readonly approved: boolean;
  readonly resources: readonly (ResourceRef & { readonly signal?: string })[];
}

/** Resolves once the records are durable. If it rejects, the step is not taken. */
export type Audit = (records: readonly AuditRecord[]) => Promise<void>;
