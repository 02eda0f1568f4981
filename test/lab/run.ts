// run.ts core|full|vm|bench|soak [FILTER…]: installs what the lab needs, builds, runs, and takes every host down.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { uncovered } from './coverage.ts';
import { PROJECT } from './lab-host.ts';
import { takeAllDown } from './lab.ts';
import { takeMachineDown } from './machine.ts';
import { CHOSEN_STACKS } from './stack.ts';
import { sharedFolder } from './tools.ts';

const [suite, ...filter] = process.argv.slice(2);
if (process.getuid?.() !== 0) {
  console.error('The lab makes its hosts out of namespaces, which takes root. `npm test` needs none.');
  process.exit(1);
}

let interrupted = false;
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => (interrupted = true));

/** In a process group of its own, so that an interrupt ends all of it before the hosts are taken down. */
async function run(program: string, ...args: string[]): Promise<boolean> {
  const child = spawn(program, args, { cwd: PROJECT, stdio: ['ignore', 'inherit', 'inherit'], detached: true });
  const watch = setInterval(() => interrupted && process.kill(-child.pid!, 'SIGKILL'), 200);
  const [status] = await once(child, 'exit').finally(() => clearInterval(watch));
  return status === 0;
}

async function play(): Promise<boolean> {
  if (suite === 'vm') {
    process.env.LAB_SLOWNESS ??= '5';
    if (!(await run('bash', 'test/lab/vm', 'image'))) return false;
  }
  // The soak runs for long beside other work, so it waits longer and asks less often.
  if (suite === 'soak' && filter[0] !== 'kubernetes') process.env.LAB_SLOWNESS ??= '4';
  if (['bench', 'soak'].includes(suite)) return run('npx', 'tsx', `test/${suite}/main.ts`, ...filter);
  // A filter is a test file, or else words from a scenario's title. Anything after a flag goes to Jest as it is.
  const isTitle = filter.length > 0 && !/\.ts$|^-/.test(filter[0]);
  const chosen = isTitle ? ['--testNamePattern', filter.join(' ')] : filter;
  const scope = suite !== 'full' ? [suite] : ['core', 'full'];
  const workers = `--maxWorkers=${process.env.LAB_WORKERS ?? 4}`;
  return run(
    'npm',
    'run',
    '-s',
    'jest',
    '--',
    '--selectProjects',
    ...scope,
    workers,
    '--verbose',
    '--forceExit',
    ...chosen,
  );
}

/** The whole core suite must cover each source and each resource kind. A part of it only says what it leaves out. */
function isCovered(): boolean {
  if (suite !== 'core') return true;
  const missing = uncovered();
  if (missing.length === 0) console.error('Each source and each resource kind was covered.');
  else console.error(`No scenario that passed has covered these:\n  ${missing.join('\n  ')}`);
  return missing.length === 0 || filter.length > 0;
}

/** A failure on one stack does not keep the next from running. */
async function playEachStack(): Promise<boolean> {
  const failed = [];
  for (const name of CHOSEN_STACKS) {
    if (interrupted) return false;
    console.error(`Stack: ${name}`);
    process.env.STACK = name;
    const passed = await play();
    if (!isCovered() || !passed) failed.push(name);
  }
  if (failed.length > 0) console.error(`Failed on: ${failed.join(', ')}`);
  return failed.length === 0;
}

const root = process.env.LAB ?? '/var/tmp/allocgc';
mkdirSync(root, { recursive: true });
process.env.LAB_RUN = mkdtempSync(join(root, 'r'));
try {
  const passed =
    (await run('bash', 'test/lab/install')) && (await run('node', 'scripts/build.js')) && (await playEachStack());
  process.exitCode = passed ? 0 : 1;
} finally {
  await takeMachineDown();
  await takeAllDown(process.env.LAB_RUN);
  rmdirSync(process.env.LAB_RUN);
  rmSync(sharedFolder(), { recursive: true, force: true });
}
