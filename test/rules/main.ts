// npm run test:rules [-- [--no-simulator] [--histories N] [--what PATTERN] RULE…]
// Breaks each safety rule in a scratch copy of the source, and shows which test notices.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import type { Break } from './break.ts';

const { values, positionals: rules } = parseArgs({
  allowPositionals: true,
  options: {
    'no-simulator': { type: 'boolean' },
    histories: { type: 'string', default: '20000' },
    what: { type: 'string', default: '' },
  },
});
const lists = readdirSync(new URL('breaks', import.meta.url)).map((name) => import(`./breaks/${name}`));
const chosen = (await Promise.all(lists))
  .flatMap(({ BREAKS }): Break[] => BREAKS)
  .filter(({ rule, what }) => (rules.length === 0 || rules.includes(String(rule))) && what.match(values.what))
  .sort((a, b) => a.rule - b.rule);
if (chosen.length === 0) throw new Error('no break is of that rule and has those words');

const scratch = mkdtempSync(join(tmpdir(), 'allocgc-rules-'));
const npm = (...args: string[]) =>
  spawnSync('npm', ['run', '-s', ...args], { cwd: scratch, encoding: 'utf8', maxBuffer: 2 ** 28 });

/** The titles of the tests that fail. A suite that cannot even load would fail for any break, and proves nothing. */
function failingTests(pattern: string): string[] {
  const report = JSON.parse(npm('jest', '--', '--selectProjects=unit', '--json', '--', pattern).stdout);
  if (report.numRuntimeErrorTestSuites > 0 || report.numTotalTests === 0)
    throw new Error(`the tests ${pattern} did not run`);
  const results: { status: string; fullName: string }[] = report.testResults.flatMap(
    (file: { assertionResults: [] }) => file.assertionResults,
  );
  return results.filter(({ status }) => status === 'failed').map(({ fullName }) => fullName);
}

function simulatorsComplaint(scheduler: string): string | undefined {
  const { stderr } = npm('sim', '--', '--scheduler', scheduler, '--histories', values.histories);
  const seed = /^seed (\d+) fails/m.exec(stderr)?.[1];
  return seed && `seed ${seed}, ${/^at \d+ ms: .*/m.exec(stderr)?.[0]}`;
}

function isNoticed({ rule, what, file, from, to, tests, ...also }: Break): boolean {
  const simulated = values['no-simulator'] ? undefined : also.simulated;
  const source = readFileSync(file, 'utf8');
  const parts = source.split(from);
  if (parts.length !== 2) throw new Error(`${file} has "${from}" ${parts.length - 1} times, not once`);
  writeFileSync(join(scratch, file), parts.join(to));
  const [first, ...others] = failingTests(tests);
  const complaint = simulated && simulatorsComplaint(simulated);
  writeFileSync(join(scratch, file), source);

  console.log(`rule ${rule}: ${what}`);
  console.log(`  test: ${first ?? 'NOTHING NOTICED'}${others.length > 0 ? ` (and ${others.length} more)` : ''}`);
  if (simulated) console.log(`  simulator: ${complaint ?? 'NOTHING NOTICED'}`);
  return first !== undefined && (!simulated || complaint !== undefined);
}

try {
  for (const name of ['cmd', 'pkg', 'test', 'package.json', 'tsconfig.json', 'jest.config.js']) {
    cpSync(name, join(scratch, name), { recursive: true });
  }
  symlinkSync(resolve('node_modules'), join(scratch, 'node_modules'));
  const already = failingTests([...new Set(chosen.map(({ tests }) => tests))].join('|'));
  if (already.length > 0) throw new Error(`these fail with nothing broken: ${already.join('; ')}`);

  const noticed = chosen.filter(isNoticed).length;
  console.log(`${noticed} passed, ${chosen.length - noticed} failed`);
  process.exitCode = noticed === chosen.length ? 0 : 1;
} finally {
  rmSync(scratch, { recursive: true });
}
