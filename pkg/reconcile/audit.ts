import { z } from 'zod';
import type { Origin } from '../model/fleet.ts';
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
  readonly approvedBy?: string;
  /** The start of a task's hook is a signal too, with the hook's name. */
  readonly resources: readonly (ResourceRef & { readonly signal?: string })[];
}

// prettier-ignore
const COMMANDS = [
  'approve', 'hold', 'release', 'pause', 'resume', 'pause-fleet', 'resume-fleet', 'brake-fleet', 'release-fleet-brake',
] as const;

/** A command that has reached the ledger. Its `at` is when it was given. */
export interface TakenCommand extends Origin {
  readonly command: (typeof COMMANDS)[number];
  readonly owner?: Owner;
  /** Why it changed nothing. */
  readonly refused?: string;
}

/** The audit log's other kind of line. It has format 2, so that a reader of format 1 skips it. */
export type CommandRecord = TakenCommand & { readonly version: 2; readonly time: string };

export const commandRecord = (
  { command, owner, by, at, reason, refused }: TakenCommand,
  time: Date,
): CommandRecord => ({ version: 2, time: time.toISOString(), command, owner, by, at, reason, refused });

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
  approvedBy: z.string().optional(),
  resources: z.array(resource.extend({ signal: z.string().optional() })),
});

const text = z.string().optional();
const command: z.ZodType<CommandRecord> = z.object({
  version: z.literal(2),
  time: z.string(),
  command: z.enum(COMMANDS),
  owner: owner.optional(),
  by: text,
  at: text,
  reason: text,
  refused: text,
});
const either = z.union([record, command]);

/** Undefined for a line that was cut short, or is of a later format. */
export function decodeRecord(line: string): AuditRecord | CommandRecord | undefined {
  try {
    return either.parse(JSON.parse(line));
  } catch {
    return undefined;
  }
}
