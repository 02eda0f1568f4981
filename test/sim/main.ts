// npm run sim -- [--scheduler NAME] [--seed N] [--histories N] [--seconds N] [--workers N] [--failures N]
//                [--first-try SEED] [--no-shorten]
// Plays the histories of seeds N, N+1 and so on, after that of --first-try.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { bundleWorker } from './bundle.ts';
import type { Order, Share, SimulationName } from './worker.ts';

const NAMES: SimulationName[] = ['nomad', 'swarm', 'kubernetes', 'mixed', 'controller'];

const NUMBER = { type: 'string' } as const;
const { values } = parseArgs({
  options: {
    scheduler: { type: 'string', default: 'nomad' },
    seed: NUMBER,
    histories: NUMBER,
    seconds: NUMBER,
    workers: NUMBER,
    failures: NUMBER,
    'first-try': NUMBER,
    'no-shorten': { type: 'boolean' },
  },
});

function refuse(why: string): never {
  console.error(why);
  process.exit(1);
}

function count(name: Exclude<keyof typeof values, 'no-shorten'>, otherwise: number): number {
  if (values[name] === undefined) return otherwise;
  return /^\d+$/.test(values[name]) ? Number(values[name]) : refuse(`--${name} takes a whole number`);
}

const scheduler =
  NAMES.find((name) => name === values.scheduler) ??
  refuse('--scheduler takes nomad, swarm, kubernetes, mixed or controller');
const first = count('seed', 1);
const workers = Math.max(1, count('workers', 1));
const startedAt = Date.now();
const order: Order = {
  scheduler,
  firstTry: values['first-try'] === undefined ? undefined : count('first-try', 0),
  first,
  step: workers,
  endSeed: first + count('histories', values.seconds ? Infinity : 1000),
  endAt: startedAt + count('seconds', Infinity) * 1000,
  failures: count('failures', 1),
  shortens: !values['no-shorten'],
};

async function delegate(bundle: string, worker: number): Promise<Share> {
  const child = fork(bundle, { execArgv: [], serialization: 'advanced' });
  child.send({ ...order, first: first + worker, firstTry: worker === 0 ? order.firstTry : undefined });
  const died = once(child, 'close').then(() => Promise.reject(new Error(`worker ${worker} ended without a result`)));
  return (await Promise.race([once(child, 'message'), died]))[0];
}

function report(shares: Share[]): void {
  const sum = (of: (share: Share) => number) => shares.reduce((total, share) => total + of(share), 0);
  const [played, failed] = [sum((share) => share.played), sum((share) => share.failed)];
  for (const name of [...new Set(shares.flatMap(({ tally }) => Object.keys(tally)))].sort()) {
    console.log(`${String(sum(({ tally }) => tally[name] ?? 0)).padStart(7)}  ${name}`);
  }
  const seconds = Math.round((Date.now() - startedAt) / 1000);
  const rate = (played / sum((share) => share.processorSeconds)).toFixed(1);
  console.log(`${scheduler} histories from seed ${first}, in ${seconds} s (${rate} for each second of processor)`);
  console.log(`${played - failed} passed, ${failed} failed`);
  process.exitCode = failed > 0 ? 1 : 0;
}

const folder = mkdtempSync(join(tmpdir(), 'allocgc-sim-'));
try {
  const bundle = await bundleWorker(folder);
  report(await Promise.all(Array.from({ length: workers }, (_, worker) => delegate(bundle, worker))));
} finally {
  rmSync(folder, { recursive: true });
}
