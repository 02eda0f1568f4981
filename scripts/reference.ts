// The parts of the manual that are generated from the code.
import { readFileSync } from 'node:fs';
import { flagOf, KEYS, type Setting, SETTINGS } from '../pkg/config/settings.ts';
import { systemClock } from '../pkg/host/clock.ts';
import { KINDS } from '../pkg/model/resource.ts';
import { RULES } from '../pkg/plan/holds.ts';
import { addControllerMetrics, addStoreMetrics, createMetrics } from '../pkg/report/metrics.ts';
import { KINDS as OBJECT_KINDS, type Schema, schemaOf } from './crds.ts';

const table = (heading: string[], rows: string[][]) =>
  [heading, heading.map(() => '---'), ...rows].map((row) => `| ${row.join(' | ')} |`).join('\n');

function settings(): string {
  const rows = KEYS.map((key) => {
    const { short, value, help, default: otherwise }: Setting = SETTINGS[key];
    return [
      `${short ? `\`-${short}\`, ` : ''}\`${flagOf(key)} <${value}>\``,
      otherwise ? `\`${otherwise}\`` : '',
      help,
    ];
  });
  return table(['Flag', 'Default', 'Meaning'], rows);
}

function metrics(): string {
  const { registry } = createMetrics({ version: '', mode: '', sources: [], kinds: [] }, systemClock);
  addStoreMetrics(registry, () => undefined);
  addControllerMetrics(registry, () => ({ leads: false }));
  const rows = registry.getMetricsAsArray().map((metric) => {
    const { labelNames } = metric as unknown as { labelNames: string[] };
    return [`\`${metric.name}\``, labelNames.map((label) => `\`${label}\``).join(', '), metric.help];
  });
  return table(['Metric', 'Labels', 'Meaning'], rows);
}

function holds(): string {
  const rows = Object.entries(RULES).map(([reason, { meaning, remedy, approvable, safetyRule }]) => [
    `\`${reason}\``,
    meaning,
    remedy,
    approvable ? 'Yes' : 'No',
    String(safetyRule),
  ]);
  return table(['Hold', 'What it means', 'What to do', 'An approval overrides it', 'Safety rule'], rows);
}

function kinds(): string {
  const WHEN = {
    default: 'By default',
    named: 'Only when named',
    approved: 'Only when named or approved',
    'only-approved': 'Only when approved',
    never: 'Never',
  };
  const rows = Object.entries(KINDS).map(([kind, { meaning, removed }]) => [`\`${kind}\``, meaning, WHEN[removed]]);
  return table(['Kind', 'What it is', 'Removed'], rows);
}

function fieldsOf({ properties = {} }: Schema, path: string): string[][] {
  return Object.entries(properties).flatMap(([name, field]) => [
    ...(path ? [[`\`${path}${name}\``, field.items ? 'list' : field.type, field.description ?? '']] : []),
    ...(name === 'conditions' ? [] : fieldsOf(field.items ?? field, `${path}${name}${field.items ? '[]' : ''}.`)),
  ]);
}

const objects = OBJECT_KINDS.map(({ kind, shape }) => [
  kind,
  () => table(['Field', 'Type', 'Meaning'], fieldsOf(schemaOf(shape), '')),
]);

const PARTS: Record<string, Record<string, () => string>> = {
  'docs/reference.md': { settings, metrics, ...Object.fromEntries(objects) },
  'docs/safety.md': { holds },
  'docs/configuration.md': { kinds },
};

/** Each page as it should be, by its path. */
export function referencePages(): Record<string, string> {
  const pages: Record<string, string> = {};
  for (const [path, parts] of Object.entries(PARTS)) {
    let text = readFileSync(path, 'utf8');
    for (const [name, generate] of Object.entries(parts)) {
      const marker = `<!-- ${name} -->`;
      if (!text.includes(marker)) throw new Error(`${path} lacks ${marker}`);
      text = text.replace(new RegExp(`${marker}\n+(\\|.*\n)*`), () => `${marker}\n\n${generate()}\n\n`);
    }
    pages[path] = text;
  }
  return pages;
}
