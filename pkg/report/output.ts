import { stringify } from 'yaml';
import { leakList } from './leak.ts';
import type { Leak } from './objects.ts';
import { renderTable } from './table.ts';
import { inertJson } from './text.ts';

export type Format = 'table' | 'wide' | 'json' | 'yaml';

export const renderJson = (value: unknown): string => `${inertJson(JSON.stringify(value, undefined, 2))}\n`;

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

export function renderLeaks(leaks: readonly Leak[], format: Format, nowMs: number): string {
  if (format === 'json') return renderJson(leakList(leaks));
  if (format === 'yaml') return renderYaml(leakList(leaks));
  return renderTable(leaks, format === 'wide', nowMs);
}
