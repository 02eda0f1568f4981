import prettyMs from 'pretty-ms';
import stringWidth from 'string-width';
import { groupBy } from '../model/group.ts';
import type { Leak } from './leak.ts';
import { clip, printable } from './text.ts';

const GAP = '   ';

/** An owner that is not a UUID or a hash is short already, and its start alone would say nothing. */
export const shortId = (id: string): string =>
  id.replace(/^([0-9a-z]{8})[0-9a-z]{17}$|(?<=^|^sandbox-)([0-9a-f]{8})[0-9a-f-]{24,}/, '$1$2');

const summary = ({ status }: Leak): string =>
  [...groupBy(status.resources, ({ kind }) => [kind])]
    .map(([kind, { length }]) => (length > 1 ? `${kind}×${length}` : kind))
    .join(',') || '-';

function align(rows: readonly (readonly string[])[]): string[] {
  const widths = rows.reduce<number[]>(
    (most, row) => row.map((cell, i) => Math.max(most[i] ?? 0, stringWidth(cell))),
    [],
  );
  const pad = (cell: string, i: number): string => cell + ' '.repeat((widths[i] ?? 0) - stringWidth(cell));
  return rows.map((row) => row.map(pad).join(GAP).trimEnd());
}

/** A row for each leak with its message beneath. `wide` gives full IDs, and a line for each resource. */
export function renderTable(leaks: readonly Leak[], wide: boolean, nowMs: number): string {
  if (leaks.length === 0) return '';
  const rows = leaks.map((leak) => {
    const { owner } = leak.spec;
    const { phase, reason, firstSeen } = leak.status;
    return [
      wide ? owner.id : shortId(owner.id),
      ...(wide ? [owner.source, owner.namespace ?? '-'] : []),
      clip(owner.name ?? '-', wide ? Infinity : 40),
      phase,
      reason,
      prettyMs(Math.max(0, nowMs - Date.parse(firstSeen)), { compact: true }).replace(/^\d+ms$/, '0s'),
      summary(leak),
    ].map(printable);
  });
  const heading = ['OWNER', ...(wide ? ['SOURCE', 'NAMESPACE'] : []), 'NAME', 'PHASE', 'REASON', 'AGE', 'RESOURCES'];
  const [head, ...lines] = align([heading, ...rows]);
  const body = leaks.flatMap(({ status, spec }, i) => {
    const resources = wide
      ? align(status.resources.map(({ kind, id, detail }) => [kind, id, detail].map(printable)))
      : [];
    return [
      lines[i],
      `  ${printable(status.message)}`,
      ...nextCommand(status, spec.owner.id),
      ...resources.map((line) => `    ${line}`),
    ];
  });
  return `${[head, ...body].join('\n')}\n`;
}

/** An approval does not get past these. */
const FIRM_HOLDS = ['OperatorHold', 'Paused', 'InUse', 'StillRunning'];

function nextCommand({ conditions }: Leak['status'], id: string): string[] {
  const held = conditions.find(({ type, status }) => type === 'Held' && status === 'True');
  return held && !FIRM_HOLDS.includes(held.reason) ? [`  to collect it anyway: allocgc sweep ${printable(id)}`] : [];
}
