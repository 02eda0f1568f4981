import { stringify } from 'yaml';
import { inertJson, printable } from '../model/text.ts';
import { asList, renderJson } from '../report/json.ts';
import type { Leak } from '../report/objects.ts';
import { type Paint, PLAIN } from './colour.ts';
import { renderTable, Table } from './table.ts';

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

/**
 * Results for a program. A watch gives one document for each item, where there would be one list.
 * @param nameOf what `-o name` prints
 */
export function renderData<T>(items: readonly T[], format: Format, nameOf: (item: T) => string, watch = false): string {
  if (format === 'name') return [...new Set(items.map(nameOf))].map((name) => `${printable(name)}\n`).join('');
  if (!watch) return (format === 'yaml' ? renderYaml : renderJson)(asList(items));
  return items.map((item) => (format === 'yaml' ? `---\n${renderYaml(item)}` : renderJson(item))).join('');
}

export const idOfLeak = ({ spec }: Leak): string => spec.owner.id;

export const renderLeaks = (leaks: readonly Leak[], format: Format, nowMs: number, paint: Paint = PLAIN): string =>
  isTable(format)
    ? renderTable(leaks, format === 'wide', nowMs, new Table(paint))
    : renderData(leaks, format, idOfLeak);
