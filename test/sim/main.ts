// npm run sim -- [--scheduler NAME] [--seed N] [--histories N] [--seconds N] [--workers N] [--failures N]
// Plays the histories of seeds N, N+1 and so on.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { CONTROLLERS } from './cluster/history.ts';
import { nodeOf } from './history.ts';
import { KUBERNETES } from './kubernetes.ts';
import { MIXED } from './mixed.ts';
import { NOMAD } from './scheduler.ts';
import { simulate, type Simulation } from './simulate.ts';
import { SWARM } from './swarm.ts';

const NUMBER = { type: 'string' } as const;
const { values } = parseArgs({
  options: {
    scheduler: { type: 'string', default: 'nomad' },
    seed: NUMBER,
    histories: NUMBER,
    seconds: NUMBER,
    workers: NUMBER,
    failures: NUMBER,
    worker: NUMBER,
  },
});

function count(name: keyof typeof values, otherwise: number): number {
  if (values[name] === undefined) return otherwise;
  if (/^\d+$/.test(values[name])) return Number(values[name]);
  console.error(`--${name} takes a whole number`);
  process.exit(1);
}

const simulation = new Map<string, Simulation>([
  ...[NOMAD, SWARM, KUBERNETES].map((scheduler) => [scheduler.name, nodeOf(scheduler)] as const),
  ['mixed', MIXED],
  ['controller', CONTROLLERS],
]).get(values.scheduler);
if (!simulation) {
  console.error('--scheduler takes nomad, swarm, kubernetes, mixed or controller');
  process.exit(1);
}
const first = count('seed', 1);
const most = count('histories', values.seconds ? Infinity : 1000);
const workers = Math.max(1, count('workers', 1));
/** A worker stops at this many. */
const failures = count('failures', 1);
const startedAt = Date.now();
const endAt = startedAt + count('seconds', Infinity) * 1000;

interface Share {
  played: number;
  /** In how many histories each thing was reached. */
  tally: Record<string, number>;
  failed: number;
}

/** Plays every `workers`-th history, and tells of each failure at once. */
async function playShare(worker: number): Promise<Share> {
  const share: Share = { played: 0, failed: 0, tally: {} };
  for (let n = worker; n < most && Date.now() < endAt && share.failed < failures; n += workers) {
    const { reached, failure } = await simulate(first + n, simulation!);
    for (const name of reached) share.tally[name] = (share.tally[name] ?? 0) + 1;
    const replay = `npm run sim -- --scheduler ${values.scheduler} --seed ${first + n} --histories 1`;
    if (failure) console.error(`seed ${first + n} fails. Replay it with: ${replay}\n${failure}`);
    share.played++;
    share.failed += Number(failure !== undefined);
  }
  return share;
}

async function delegate(worker: number): Promise<Share> {
  const child = fork(fileURLToPath(import.meta.url), [...process.argv.slice(2), '--worker', String(worker)]);
  const died = once(child, 'close').then(() => Promise.reject(new Error(`worker ${worker} ended without a result`)));
  return (await Promise.race([once(child, 'message'), died]))[0];
}

function report(shares: Share[]): void {
  const sum = (of: (share: Share) => number) => shares.reduce((total, share) => total + of(share), 0);
  const failed = sum((share) => share.failed);
  for (const name of [...new Set(shares.flatMap(({ tally }) => Object.keys(tally)))].sort()) {
    console.log(`${String(sum(({ tally }) => tally[name] ?? 0)).padStart(7)}  ${name}`);
  }
  console.log(`${values.scheduler} histories from seed ${first}, in ${Math.round((Date.now() - startedAt) / 1000)} s`);
  console.log(`${sum(({ played }) => played) - failed} passed, ${failed} failed`);
  process.exitCode = failed > 0 ? 1 : 0;
}

if (values.worker) process.send!(await playShare(count('worker', 0)), () => process.disconnect());
else
  report(
    await Promise.all(Array.from({ length: workers }, (_, worker) => (worker === 0 ? playShare(0) : delegate(worker)))),
  );
