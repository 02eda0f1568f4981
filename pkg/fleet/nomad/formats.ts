// What the fleet's variables contain. Each has the item `version`, and its other items are JSON.
import { z } from 'zod';
import type { FleetControl, SentCommand } from '../../model/fleet.ts';
import { clip } from '../../model/text.ts';
import { fleetControl, owner } from '../../reconcile/ledger-format.ts';
import { condition } from '../../report/objects.ts';
import { faultIn, leakObject, reportObject } from '../shapes.ts';
import type { Items, Variable } from './variables.ts';

export const VERSION = '1';

export const encode = (fields: object): Items => ({
  version: VERSION,
  ...Object.fromEntries(
    Object.entries(fields).flatMap(([key, value]) => (value === undefined ? [] : [[key, JSON.stringify(value)]])),
  ),
});

export const sizeOf = (items: Items): number => Buffer.byteLength(Object.entries(items).flat().join(''));

/** The contents, or why they are refused. */
function decode<T extends object>(shape: z.ZodType<T>, { version, ...items }: Items): T | string {
  if (version !== VERSION)
    return `its format is ${clip(version ?? 'not given', 20)}, and this release reads format ${VERSION}`;
  try {
    const fields = Object.fromEntries(Object.entries(items).map(([key, text]) => [key, JSON.parse(text) as unknown]));
    const result = shape.safeParse(fields);
    return result.success ? result.data : faultIn(result.error);
  } catch {
    return 'one of its items is not JSON';
  }
}

const report = z.object({
  report: reportObject,
  leaks: z.array(leakObject),
  /** See `stampOf`. */
  stamp: z.string(),
  /** The ID of the last command in the node's list that the agent has answered. */
  taken: z.string().optional(),
});
export type ReportItems = z.infer<typeof report>;

export const decodeReport = ({ items }: Variable): ReportItems | string => decode(report, items);

/** The controller adds its mark as an item of its own, so that it can mark a report that it cannot read. */
export function decodeMark({ items: { stale } }: Variable): z.infer<typeof condition> | undefined {
  const mark = stale === undefined ? undefined : decode(z.object({ stale: condition }), { version: VERSION, stale });
  return typeof mark === 'object' ? mark.stale : undefined;
}

const text = z.string().optional();
const sent = z.object({ id: z.string(), stamp: z.string(), by: text, at: text, reason: text });
const shown = z.object({ verdict: z.string(), releases: z.array(z.string()), firstSeen: z.string() });
const commands = z.object({
  commands: z.array(
    z.discriminatedUnion('action', [
      sent.extend({ action: z.literal('approve'), owner, shown }),
      sent.extend({ action: z.enum(['hold', 'release']), owner }),
      sent.extend({ action: z.enum(['pause', 'resume']) }),
    ]),
  ),
});

const pauseFor = ({ path, modifiedAt }: Variable, fault: string): { at: string; reason: string } => ({
  at: new Date(modifiedAt).toISOString(),
  reason: `${path} cannot be read: ${fault}`,
});

/** Safety rule 4: a list that cannot be read may have a hold in it, so it counts as a pause of that node. */
export function decodeCommands(variable: Variable | undefined): SentCommand[] {
  if (!variable) return [];
  const read = decode(commands, variable.items);
  if (typeof read !== 'string') return read.commands;
  return [{ action: 'pause', id: `unreadable-${variable.index}`, stamp: '', ...pauseFor(variable, read) }];
}

/** The same for the fleet. */
export function decodeControl(variable: Variable | undefined): FleetControl {
  if (!variable) return {};
  const read = decode(fleetControl, variable.items);
  return typeof read === 'string' ? { pause: { isOn: true, ...pauseFor(variable, read) } } : read;
}
