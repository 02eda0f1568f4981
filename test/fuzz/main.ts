// npm run fuzz -- [NAME…] [--minutes N] [--seed N]: fuzzes these targets side by side, each in a process of its own.
import { fork } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { Argument, InvalidArgumentError, program } from 'commander';
import { TARGETS } from './targets.ts';
import type { Progress } from './worker.ts';

/** A round takes about a second. A parser that never returns can be stopped only from outside. */
const STUCK_MS = 5 * 60_000;

const numberLike = (shape: RegExp, what: string) => (text: string) => {
  if (!shape.test(text)) throw new InvalidArgumentError(`It must be ${what}.`);
  return Number(text);
};

program
  .name('npm run fuzz --')
  .addArgument(new Argument('[name...]', 'the targets; all by default').choices(Object.keys(TARGETS)))
  .option(
    '--minutes <n>',
    'processor time for each; 0 is one round',
    numberLike(/^\d+(\.\d+)?$/, 'a number, 0 or more'),
    1,
  )
  .option('--seed <n>', 'that of the first round; random by default', numberLike(/^\d{1,9}$/, 'at most 9 digits'))
  .parse();
const { minutes, seed = randomInt(1e8) } = program.opts<{ minutes: number; seed?: number }>();

async function fuzz(name: string) {
  const start = performance.now();
  const worker = fork(new URL('worker.ts', import.meta.url), [name, minutes, seed].map(String));
  const watchdog = setTimeout(() => worker.kill('SIGKILL'), STUCK_MS);
  let last: Progress = { cases: 0, processorSeconds: 0, slowestMs: 0, failures: 0, seed };
  worker.on('message', (progress: Progress) => {
    last = progress;
    watchdog.refresh();
  });
  const [status] = await once(worker, 'close');
  clearTimeout(watchdog);
  if (status !== 0)
    console.log(`${name} hung or crashed. Replay: npm run fuzz -- ${name} --minutes 0 --seed ${last.seed}`);
  return {
    cases: last.cases,
    'wall time (s)': Math.round((performance.now() - start) / 1000),
    'processor time (s)': Math.round(last.processorSeconds),
    'slowest case (ms)': Math.round(last.slowestMs),
    failures: last.failures + (status === 0 ? 0 : 1),
  };
}

console.log(`Seed: ${seed}`);
const names = program.args.length > 0 ? [...new Set(program.args)] : Object.keys(TARGETS);
const results = await Promise.all(names.map(async (name) => [name, await fuzz(name)] as const));
console.table(Object.fromEntries(results));
process.exitCode = results.some(([, { failures }]) => failures > 0) ? 1 : 0;
