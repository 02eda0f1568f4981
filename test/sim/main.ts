// npm run sim -- [--seed N] [--histories N] [--seconds N]: plays the histories of seeds N, N+1 and so on.
import { parseArgs } from 'node:util';
import { simulate } from './history.ts';

const { values } = parseArgs({
  options: { seed: { type: 'string' }, histories: { type: 'string' }, seconds: { type: 'string' } },
});

function count(name: keyof typeof values, otherwise: number): number {
  if (values[name] === undefined) return otherwise;
  if (/^\d+$/.test(values[name])) return Number(values[name]);
  console.error(`--${name} takes a whole number`);
  process.exit(1);
}

const first = count('seed', 1);
const most = count('histories', values.seconds ? Infinity : 1000);
const startedAt = Date.now();
const endAt = startedAt + count('seconds', Infinity) * 1000;

const tally = new Map<string, number>();
let played = 0;
let failure: string | undefined;
while (played < most && Date.now() < endAt && !failure) {
  const result = await simulate(first + played++);
  for (const name of result.reached) tally.set(name, (tally.get(name) ?? 0) + 1);
  failure = result.failure;
}

if (failure) console.error(failure);
else
  for (const [name, times] of [...tally].sort(([a], [b]) => a.localeCompare(b)))
    console.log(`${String(times).padStart(7)}  ${name}`);
console.log(`seeds ${first} to ${first + played - 1} in ${Math.round((Date.now() - startedAt) / 1000)} s`);
console.log(`${played - Number(Boolean(failure))} passed, ${Number(Boolean(failure))} failed`);
process.exitCode = failure ? 1 : 0;
