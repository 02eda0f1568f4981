import prettyMs from 'pretty-ms';
import stringWidth from 'string-width';
import type { Leak } from './objects.ts';
import { clip, printable, shortId } from './text.ts';

const GAP = '   ';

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
    const { phase, reason, firstSeen, brief } = leak.status;
    return [
      wide ? owner.id : shortId(owner.id),
      ...(wide ? [owner.source, owner.namespace ?? '-'] : []),
      clip(owner.name ?? '-', wide ? Infinity : 40),
      phase,
      reason,
      prettyMs(Math.max(0, nowMs - Date.parse(firstSeen)), { compact: true }).replace(/^\d+ms$/, '0s'),
      brief.resources,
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
