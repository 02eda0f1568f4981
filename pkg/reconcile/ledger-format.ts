import { z } from 'zod';
import { type Ledger, PHASES, type Status } from '../model/ledger.ts';
import type { HoldReason } from '../model/reason.ts';
import { STEPS } from '../model/step.ts';

export const owner = z.object({
  source: z.string(),
  id: z.string(),
  name: z.string().optional(),
  namespace: z.string().optional(),
});

export const resource = z.object({ kind: z.string(), id: z.string(), detail: z.string() });
const resources = z.array(resource);

/** A reason that only a later release knows must not make the ledger count as damaged. */
const reason = <R extends string>(): z.ZodType<R> => z.string() as unknown as z.ZodType<R>;

const entriesOf = (value: unknown): unknown =>
  typeof value === 'object' && value !== null && !Array.isArray(value) ? Object.entries(value) : null;

/** As `z.record`, which silently drops the name `__proto__`. A workload may give a label any name. */
const byName = <T>(value: z.ZodType<T>): z.ZodType<Record<string, T>> =>
  z.preprocess(entriesOf, z.array(z.tuple([z.string(), value]))).transform((entries) => Object.fromEntries(entries));

const fleetSwitch = z.object({
  isOn: z.boolean(),
  at: z.iso.datetime(),
  by: z.string().optional(),
  reason: z.string().optional(),
});

export const fleetControl = z.object({ pause: fleetSwitch.optional(), brake: fleetSwitch.optional() });

const status = z.object({
  phase: z.enum(PHASES),
  reason: reason<Status['reason']>(),
  because: reason<Status['because']>(),
  heldBy: reason<HoldReason>().optional(),
  message: z.string(),
  firstSeen: z.string(),
  since: z.string(),
  dueAt: z.string().optional(),
  resources,
  shadows: z.array(z.number()),
  blocks: z.array(z.object({ port: z.number(), owner })).optional(),
  ports: z.array(z.number()).optional(),
  releases: z.array(z.string()).optional(),
});

const signalled = z.object({
  task: z.string(),
  at: z.number(),
  killedAt: z.number().optional(),
  leftMs: z.number().optional(),
});

const hook = z.object({
  task: z.string(),
  runs: z.number(),
  seenAt: z.number(),
  ended: z.object({ tookMs: z.number(), failure: z.string().optional() }).optional(),
});

const progress = z.object({
  startedAt: z.number(),
  deregisteredAt: z.number().optional(),
  signalled: z.array(signalled),
  hooks: z.array(hook).optional(),
  removed: resources,
  failure: z.object({ step: z.enum(STEPS), count: z.number(), at: z.number(), message: z.string() }).optional(),
});

const approval = z.object({
  verdict: z.string(),
  releases: z.array(z.string()),
  by: z.string().optional(),
  operator: z.string().optional(),
});

const wait = z.object({
  seenMs: z.number(),
  sighted: z.boolean(),
  basis: z.string(),
  running: z.boolean(),
  braked: z.boolean(),
  dataBraked: z.boolean().optional(),
  approval: approval.optional(),
  progress: progress.optional(),
});

const entry = z.object({
  owner,
  memo: z.unknown().optional(),
  traits: z.object({ job: z.string().optional(), labels: byName(z.string()).optional() }).optional(),
  hold: z.boolean().optional(),
  unseen: z.boolean().optional(),
  wait: wait.optional(),
  statuses: z.array(status),
});

const applied = z.object({
  owner: z.string().optional(),
  uid: z.string(),
  generation: z.number(),
  approved: z.boolean(),
  hold: z.boolean().optional(),
});

const forgotten = z.object({
  source: z.string(),
  key: z.string(),
  node: z.string().optional(),
  at: z.number(),
  dead: z.boolean().optional(),
  released: z.boolean().optional(),
});

const stored = z.object({
  version: z.literal(1),
  timeMs: z.number(),
  tickedAt: z.number(),
  paused: z.boolean(),
  damaged: z.string().optional(),
  clusters: byName(z.string()),
  histories: byName(z.unknown()).optional(),
  owners: byName(entry),
  heard: byName(applied).optional(),
  fleet: fleetControl.optional(),
  taken: z.array(z.string()).optional(),
  stamp: z.string().optional(),
  forgotten: z.array(forgotten),
  collected: z.array(z.object({ owner, status, at: z.number() })),
});

/** Format 1 has the applied commands under the key `heard`. */
const ledger: z.ZodType<Ledger> = stored.transform(({ heard, ...rest }) =>
  heard ? { ...rest, applied: heard } : rest,
);

const laterFormat = z.object({ version: z.int().min(2) });

export const encodeLedger = ({ applied: heard, ...rest }: Ledger): string => `${JSON.stringify({ ...rest, heard })}\n`;

/** Returns undefined for a damaged ledger. Throws for that of a later release, which is valid and must be kept. */
export function decodeLedger(text: string): Ledger | undefined {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    return undefined;
  }
  const { data } = ledger.safeParse(json);
  if (data) return data;
  const later = laterFormat.safeParse(json).data;
  if (later) throw new Error(`it has format ${later.version}, which needs a later release of allocgc`);
  return undefined;
}
