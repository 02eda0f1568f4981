// worker.ts NAME MINUTES SEED: fuzzes one target, and tells main.ts how far it is after each round.
import fc from 'fast-check';
import { printable } from '../../pkg/model/text.ts';
import type { Property } from './property.ts';
import { TARGETS } from './targets.ts';

export interface Progress {
  readonly cases: number;
  readonly processorSeconds: number;
  readonly slowestMs: number;
  readonly failures: number;
  /** That of the round which begins now. */
  readonly seed: number;
}

const CASES_IN_A_ROUND = 200;
/** In processor time, which other work on the machine does not lengthen. */
const MAX_CASE_MS = 2000;

const [name, minutes, firstSeed] = process.argv.slice(2);
const open = new Map(Object.entries(TARGETS[name]));
let [cases, slowestMs, failures] = [0, 0, 0];

function processorMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

const timed = ({ input, check }: Property) =>
  fc.asyncProperty(input, async (value) => {
    const start = processorMs();
    await check(value);
    const took = processorMs() - start;
    slowestMs = Math.max(slowestMs, took);
    if (took > MAX_CASE_MS) throw new Error(`it took ${Math.round(took)} ms of processor time`);
  });

const tell = (seed: number) =>
  new Promise((resolve) => {
    const progress: Progress = { cases, processorSeconds: processorMs() / 1000, slowestMs, failures, seed };
    process.send!(progress, resolve);
  });

let seed = Number(firstSeed);
do {
  await tell(seed);
  for (const [title, property] of open) {
    const limits = { numRuns: CASES_IN_A_ROUND, interruptAfterTimeLimit: 60_000 };
    const { failed, numRuns, counterexample, errorInstance } = await fc.check(timed(property), { seed, ...limits });
    cases += numRuns;
    if (!failed) continue;
    failures++;
    open.delete(title);
    const lines = [
      `${name}: this does not hold: ${title}`,
      ...String(errorInstance).slice(0, 2000).split('\n'),
      `Input: ${JSON.stringify(counterexample?.[0])?.slice(0, 2000)}`,
      `Replay: npm run fuzz -- ${name} --minutes 0 --seed ${seed}`,
    ];
    console.log(lines.map(printable).join('\n'));
  }
  seed++;
} while (open.size > 0 && processorMs() < Number(minutes) * 60_000);
await tell(seed);
