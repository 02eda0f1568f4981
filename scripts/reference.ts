// The parts of the manual that are generated from the code.
import { readFileSync } from 'node:fs';
import { format, resolveConfig } from 'prettier';
import { flagOf, KEYS, type Setting, SETTINGS } from '../pkg/config/settings.ts';
import { systemClock } from '../pkg/host/clock.ts';
import { createMetrics } from '../pkg/report/metrics.ts';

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
  const rows = registry.getMetricsAsArray().map((metric) => {
    const { labelNames } = metric as unknown as { labelNames: string[] };
    return [`\`${metric.name}\``, labelNames.map((label) => `\`${label}\``).join(', '), metric.help];
  });
  return table(['Metric', 'Labels', 'Meaning'], rows);
}

const PARTS = { 'docs/commands.md': { settings }, 'docs/monitoring.md': { metrics } };

/** Each page as it should be, by its path. */
export async function generatedPages(): Promise<Map<string, string>> {
  const pages = new Map<string, string>();
  for (const [path, parts] of Object.entries(PARTS)) {
    let text = readFileSync(path, 'utf8');
    for (const [name, generate] of Object.entries(parts)) {
      const marker = `<!-- ${name} -->`;
      if (!text.includes(marker)) throw new Error(`${path} lacks ${marker}`);
      text = text.replace(new RegExp(`${marker}\n\n(\\|.*\n)*`), () => `${marker}\n\n${generate()}\n\n`);
    }
    pages.set(path, await format(text, { ...(await resolveConfig(path)), filepath: path }));
  }
  return pages;
}
