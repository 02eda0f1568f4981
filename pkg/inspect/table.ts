import prettyMs from 'pretty-ms';
import stringWidth from 'string-width';
import type { ResourceRef } from '../model/kinds/common.ts';
import type { Phase } from '../model/ledger.ts';
import type { Owner } from '../model/owner.ts';
import { briefly, clip, inWholeSeconds, printable, shortId, workloadOf } from '../model/text.ts';
import type { AuditRecord, CommandRecord } from '../reconcile/audit.ts';
import type { Leak } from '../report/objects.ts';
import { type Paint, PLAIN, type Style } from './colour.ts';

const GAP = '   ';
/** Anyone with an agent's rights may have written a cell, and a long one would widen every row. */
const LONGEST_CELL = 300;
const LONGEST_PATH = 1024;

/** The library splits text into graphemes, which is slow for a fleet's table. */
const widthOf = (cell: string): number => (/^[ -~…×]*$/.test(cell) ? cell.length : stringWidth(cell));

export interface Row {
  readonly cells: readonly string[];
  readonly beneath?: readonly string[];
}

/** Aligned columns. A watch adds rows later: they get no second heading, and their columns never narrow. */
export class Table {
  readonly paint: Paint;
  readonly #widths: number[] = [];

  constructor(paint = PLAIN) {
    this.paint = paint;
  }

  /** The cells must be printable already. */
  lines(rows: readonly Row[], heading?: readonly string[]): string[] {
    const isFirst = this.#widths.length === 0 && rows.length > 0;
    const all: readonly Row[] = heading && isFirst ? [{ cells: heading }, ...rows] : rows;
    for (const { cells } of all)
      cells.forEach((cell, i) => (this.#widths[i] = Math.max(this.#widths[i] ?? 0, widthOf(cell))));
    const pad = (cell: string, i: number): string => cell + ' '.repeat((this.#widths[i] ?? 0) - widthOf(cell));
    return all.flatMap(({ cells, beneath = [] }) => [cells.map(pad).join(GAP).trimEnd(), ...beneath]);
  }
}

export const asText = (lines: readonly string[]): string => lines.map((line) => `${line}\n`).join('');

/** Each title stands beside its first line. One with no lines is left out. */
export const labelled = (sections: readonly (readonly [string, readonly string[]])[]): string[] =>
  sections.flatMap(([title, lines]) => lines.map((line, i) => (i === 0 ? title : '').padEnd(10) + line));

export const columns = (rows: readonly (readonly string[])[]): string[] =>
  new Table().lines(rows.map((cells) => ({ cells })));

/** Rows are sorted by urgency, lowest first. */
export const PHASE_VIEWS: Readonly<Record<Phase, { style: Style; urgency: number }>> = {
  Failed: { style: 'red', urgency: 1 },
  Held: { style: 'yellow', urgency: 2 },
  Confirmed: { style: 'red', urgency: 3 },
  Collecting: { style: 'green', urgency: 4 },
  Suspected: { style: 'yellow', urgency: 5 },
  Collected: { style: 'green', urgency: 6 },
  Reported: { style: 'dim', urgency: 7 },
};

const asCell = (text: string): string => printable(clip(text, LONGEST_CELL));

export function ageOf(time: string, nowMs: number): string {
  const ms = Math.max(0, nowMs - Date.parse(time));
  return Number.isNaN(ms) ? '?' : prettyMs(ms, { compact: true }).replace(/^\d+ms$/, '0s');
}

const ownerHeading = (wide: boolean): string[] => ['OWNER', ...(wide ? ['SOURCE', 'NAMESPACE'] : []), 'NAME'];

function ownerCells(owner: Owner, wide: boolean): string[] {
  const { id, source, namespace = '-', name = '-' } = owner;
  return (wide ? [id, source, namespace, name] : [shortId(id), clip(workloadOf(owner) ?? '-', 40)]).map(asCell);
}

const resourceLines = (resources: readonly ResourceRef[]): string[] =>
  columns(
    resources.map(({ kind, id, detail }) => [kind, id, detail].map((text) => printable(clip(text, LONGEST_PATH)))),
  ).map((line) => `    ${line}`);

/** A hold's name leads to its row in the manual. */
function messageOf({ conditions, message }: Leak['status']): string {
  const held = conditions.find(({ type, status }) => type === 'Held' && status === 'True');
  return held ? `${held.reason}: ${message}` : message;
}

/** A row for each leak with its message beneath. `wide` gives full IDs, and a line for each resource. */
export function renderTable(
  leaks: readonly Leak[],
  wide: boolean,
  nowMs: number,
  table = new Table(),
  withNode = false,
): string {
  const rows = leaks.map(({ spec: { node, owner }, status }) => ({
    cells: [
      ...(withNode ? [asCell(node)] : []),
      ...ownerCells(owner, wide),
      table.paint(PHASE_VIEWS[status.phase].style, status.phase),
      asCell(status.reason),
      ageOf(status.firstSeen, nowMs),
      asCell(status.brief.resources),
    ],
    beneath: [`  ${printable(messageOf(status))}`, ...(wide ? resourceLines(status.resources) : [])],
  }));
  const heading = [...(withNode ? ['NODE'] : []), ...ownerHeading(wide), 'PHASE', 'REASON', 'AGE', 'RESOURCES'];
  return asText(table.lines(rows, heading));
}

const timeCell = (time: string): string => printable(inWholeSeconds(time));

/** A row for each step. `wide` adds the evidence, and a line for each resource. */
export function renderHistory(records: readonly AuditRecord[], wide: boolean, table: Table): string {
  const rows = records.map(({ time, owner, reason, approved, approvedBy, step, resources, evidence }) => ({
    cells: [
      timeCell(time),
      ...ownerCells(owner, wide),
      ...[reason, approved ? 'yes' : 'no', step, briefly(resources)].map(printable),
    ],
    beneath: wide
      ? [
          `  ${printable([...evidence, ...(approvedBy ? [`approved by ${approvedBy}`] : [])].join('; '))}`,
          ...resourceLines(resources),
        ]
      : [],
  }));
  return asText(table.lines(rows, ['TIME', ...ownerHeading(wide), 'REASON', 'APPROVED', 'STEP', 'RESOURCES']));
}

/** A row for each command. Its time is when this node took it up, and `wide` adds when it was given. */
export function renderCommands(records: readonly CommandRecord[], wide: boolean, table: Table): string {
  const rows = records.map(({ time, command, owner, by = '-', at = '-', reason = '-', refused }) => ({
    cells: [
      timeCell(time),
      command,
      ...(owner ? ownerCells(owner, wide) : ownerHeading(wide).map(() => '-')),
      ...(wide ? [timeCell(at)] : []),
      asCell(by),
      asCell(reason),
    ],
    beneath: refused === undefined ? [] : [`  refused: ${printable(refused)}`],
  }));
  return asText(
    table.lines(rows, ['TIME', 'COMMAND', ...ownerHeading(wide), ...(wide ? ['GIVEN'] : []), 'BY', 'REASON']),
  );
}
