import { stringify } from 'yaml';
import type { Ledger } from '../model/ledger.ts';
import { ownerKey } from '../model/owner.ts';
import { counted, inertJson, printable } from '../model/text.ts';
import { asList, renderJson } from '../report/json.ts';
import type { Leak } from '../report/objects.ts';
import { PHASE_VIEWS, renderTable, type Table } from './table.ts';

export type Format = 'table' | 'wide' | 'json' | 'yaml' | 'name';

/** The other formats are for programs. */
export const isTable = (format: Format): boolean => format === 'table' || format === 'wide';

/** Every string is double-quoted, as in JSON, so that no text can be taken for anything else. */
const renderYaml = (value: unknown): string =>
  inertJson(
    stringify(value, {
      defaultStringType: 'QUOTE_DOUBLE',
      defaultKeyType: 'PLAIN',
      doubleQuotedAsJSON: true,
      aliasDuplicateObjects: false,
    }),
  );

/** Results for a program. `-o name` prints `nameOf`. A watch gives one document for each item instead of one list. */
export function renderData<T>(items: readonly T[], format: Format, nameOf: (item: T) => string, watch = false): string {
  if (format === 'name') return [...new Set(items.map(nameOf))].map((name) => `${printable(name)}\n`).join('');
  if (!watch) return (format === 'yaml' ? renderYaml : renderJson)(asList(items));
  return items.map((item) => (format === 'yaml' ? `---\n${renderYaml(item)}` : renderJson(item))).join('');
}

const isIdleHelper = ({ status }: Leak): boolean => status.phase === 'Reported' && status.reason === 'IdleHelper';

interface View {
  readonly table?: Table;
  /** Shows which leaks block a port. */
  readonly ledger?: Ledger;
  /** The operator asked for particular owners, reasons or kinds, so every idle helper gets a row. */
  readonly isFiltered?: boolean;
  /** Each row names its node. A report does not tell which ports are blocked, so every leak with a port comes first. */
  readonly isFleet?: boolean;
  readonly watch?: boolean;
}

/** A table has the most urgent leaks first, then the findings. A healthy node has many idle helpers: they share a line. */
export function renderLeaks(leaks: readonly Leak[], format: Format, nowMs: number, view: View = {}): string {
  const { table, ledger, isFiltered, isFleet, watch } = view;
  if (!isTable(format)) return renderData(leaks, format, ({ spec }) => spec.owner.id, watch);

  const blocksPort = ({ spec, status }: Leak): boolean | undefined =>
    isFleet
      ? status.ports !== undefined
      : ledger?.owners[ownerKey(spec.owner)]?.statuses.some(({ shadows }) => shadows.length > 0);
  const rank = (leak: Leak): number =>
    leak.status.phase !== 'Reported' && blocksPort(leak) ? 0 : PHASE_VIEWS[leak.status.phase].urgency;
  const rows = leaks
    .filter((leak) => format === 'wide' || isFiltered === true || !isIdleHelper(leak))
    .sort((a, b) => rank(a) - rank(b) || Date.parse(a.status.firstSeen) - Date.parse(b.status.firstSeen));
  const folded = leaks.length - rows.length;
  const line = `${counted(folded, 'idle log helper')} (harmless; -o wide lists each). To remove: allocgc sweep --collect idle-helper\n`;
  return renderTable(rows, format === 'wide', nowMs, table, isFleet) + (folded > 0 ? line : '');
}
