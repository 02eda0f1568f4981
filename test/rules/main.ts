// npm run test:rules [-- [--no-simulator | --only-simulator] [--keep-seeds] [--histories N] [--workers N] [--what PATTERN] RULE…]
// Breaks each safety rule in a scratch copy of the source, and shows which test notices.
import { execFile } from 'node:child_process';
import {
  cpSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import type { Break } from './break.ts';

const { values, positionals: rules } = parseArgs({
  allowPositionals: true,
  options: {
    'no-simulator': { type: 'boolean' },
    'only-simulator': { type: 'boolean' },
    'keep-seeds': { type: 'boolean' },
    histories: { type: 'string', default: '20000' },
    workers: { type: 'string', default: String(availableParallelism()) },
    what: { type: 'string', default: '' },
  },
});
const lists = readdirSync(new URL('breaks', import.meta.url)).map((name) => import(`./breaks/${name}`));
const all = (await Promise.all(lists)).flatMap(({ BREAKS }): Break[] => BREAKS);
const runsTests = !values['only-simulator'];
const chosen = all
  .filter(({ simulated }) => runsTests || simulated)
  .filter(({ rule, what }) => (rules.length === 0 || rules.includes(String(rule))) && what.match(values.what))
  .sort((a, b) => a.rule - b.rule);
if (chosen.length === 0) throw new Error('no break is of that rule and has those words');

const misplaced = chosen.filter(({ file, from }) => readFileSync(file, 'utf8').split(from).length !== 2);
if (misplaced.length > 0) {
  throw new Error(misplaced.map(({ file, from }) => `${file} must have this exactly once: ${from}`).join('\n'));
}

const testFile = (name: string) => `test/unit/${name}.test.ts`;
const missing = chosen.map(({ tests }) => testFile(tests)).filter((path) => !existsSync(path));
if (missing.length > 0) throw new Error(`a break names a test file that does not exist: ${missing.join(', ')}`);

/** For each break, by its `what`, a seed whose history noticed it. That history is played before any search. */
const SEEDS_FILE = 'test/rules/seeds.json';
const seeds: Record<string, number | undefined> = JSON.parse(readFileSync(SEEDS_FILE, 'utf8'));

function keepSeeds(): void {
  const ofPresentBreaks = Object.fromEntries(all.map(({ what }) => [what, seeds[what]]));
  writeFileSync(SEEDS_FILE, `${JSON.stringify(ofPresentBreaks, undefined, 2)}\n`);
}

const LONGEST_RUN_MS = 30 * 60_000;
const JEST = [
  '--experimental-vm-modules',
  'node_modules/jest/bin/jest.js',
  '--selectProjects=unit',
  '--runInBand',
  '--env=./test/rules/first-failure.js',
];

const node = (cwd: string, ...args: string[]) =>
  new Promise<{ stdout: string; stderr: string }>((done, fail) =>
    execFile(process.execPath, args, { cwd, maxBuffer: 2 ** 28, timeout: LONGEST_RUN_MS }, (error, stdout, stderr) =>
      error?.killed ? fail(new Error(`this did not end in time: ${args.join(' ')}`)) : done({ stdout, stderr }),
    ),
  );

/** The titles of the tests that fail. A suite that cannot even load would fail for any break, and proves nothing. */
async function failingTests(scratch: string, names: string[]): Promise<string[]> {
  const report = JSON.parse(
    (await node(scratch, ...JEST, '--json', '--runTestsByPath', ...names.map(testFile))).stdout,
  );
  if (report.numRuntimeErrorTestSuites > 0 || report.numTotalTests === 0)
    throw new Error(`the tests ${names.join(', ')} did not run`);
  const results: { status: string; fullName: string }[] = report.testResults.flatMap(
    (file: { assertionResults: [] }) => file.assertionResults,
  );
  return results.filter(({ status }) => status === 'failed').map(({ fullName }) => fullName);
}

async function simulatorsComplaint(scratch: string, scheduler: string, what: string): Promise<string | undefined> {
  const simulate = (cwd: string, ...flags: string[]) =>
    node(cwd, '--import=tsx', 'test/sim/main.ts', '--scheduler', scheduler, '--no-shorten', ...flags);
  const firstTry = seeds[what] === undefined ? [] : ['--first-try', String(seeds[what])];
  const { stderr } = await simulate(scratch, '--histories', values.histories, ...firstTry);
  const seed = /^seed (\d+) fails/m.exec(stderr)?.[1];
  // A history that fails anyway would notice any break.
  if (seed && !(await simulate('.', '--seed', seed, '--histories', '1')).stdout.includes('1 passed'))
    throw new Error(
      `this fails with nothing broken: npm run sim -- --scheduler ${scheduler} --seed ${seed} --histories 1`,
    );
  if (seed) seeds[what] = Number(seed);
  if (values['keep-seeds']) keepSeeds();
  return seed && `seed ${seed}, ${/^at \d+ ms: .*/m.exec(stderr)?.[0]}`;
}

async function isNoticed(scratch: string, { rule, what, file, from, to, tests, ...also }: Break): Promise<boolean> {
  const simulated = values['no-simulator'] ? undefined : also.simulated;
  const source = readFileSync(join(scratch, file), 'utf8');
  writeFileSync(join(scratch, file), source.split(from).join(to));
  const [first] = runsTests ? await failingTests(scratch, [tests]) : [];
  const complaint = simulated && (await simulatorsComplaint(scratch, simulated, what));
  writeFileSync(join(scratch, file), source);

  console.log(`rule ${rule}: ${what}`);
  if (runsTests) console.log(`  test: ${first ?? 'NOTHING NOTICED'}`);
  if (simulated) console.log(`  simulator: ${complaint ?? 'NOTHING NOTICED'}`);
  return (!runsTests || first !== undefined) && (!simulated || complaint !== undefined);
}

const root = mkdtempSync(join(tmpdir(), 'allocgc-rules-'));
try {
  const scratches = Array.from({ length: Number(values.workers) }, (_, n) => join(root, String(n)));
  for (const scratch of scratches) {
    for (const name of ['cmd', 'pkg', 'test', 'package.json', 'tsconfig.json', 'jest.config.js']) {
      cpSync(name, join(scratch, name), { recursive: true });
    }
    symlinkSync(resolve('node_modules'), join(scratch, 'node_modules'));
  }
  const already = runsTests ? await failingTests(scratches[0], [...new Set(chosen.map(({ tests }) => tests))]) : [];
  if (already.length > 0) throw new Error(`these fail with nothing broken: ${already.join('; ')}`);

  // The workers share one iterator, so each break is taken once.
  const waiting = chosen.values();
  let noticed = 0;
  await Promise.all(
    scratches.map(async (scratch) => {
      for (const one of waiting) if (await isNoticed(scratch, one)) noticed++;
    }),
  );
  console.log(`${noticed} passed, ${chosen.length - noticed} failed`);
  process.exitCode = noticed === chosen.length ? 0 : 1;
} finally {
  rmSync(root, { recursive: true });
}
