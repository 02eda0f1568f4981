import { z } from 'zod';
import type { ResourceRef } from '../model/kinds/common.ts';
import type { Owner } from '../model/owner.ts';
import { type Step, STEPS } from '../model/step.ts';
import { owner, resource } from './ledger-format.ts';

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

const record: z.ZodType<AuditRecord> = z.object({
  version: z.literal(1),
  time: z.string(),
  action: z.enum(['signal', 'remove']),
  step: z.enum(STEPS),
  owner,
  reason: z.string(),
  evidence: z.array(z.string()),
  approved: z.boolean(),
  resources: z.array(resource.extend({ signal: z.string().optional() })),
});

/** Undefined for a line that was cut short, or is of a later format. */
export function decodeRecord(line: string): AuditRecord | undefined {
  try {
    return record.parse(JSON.parse(line));
  } catch {
    return undefined;
  }
}
