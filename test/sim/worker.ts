// One process of `npm run sim`, which starts it from a bundle, sends it an order, and gets its share back.
import { once } from 'node:events';
import { CONTROLLERS } from './cluster/history.ts';
import { nodeOf } from './history.ts';
import { KUBERNETES } from './kubernetes.ts';
import { MIXED } from './mixed.ts';
import { NOMAD } from './scheduler.ts';
import { simulate, type Simulation } from './simulate.ts';
import { SWARM } from './swarm.ts';

const SIMULATIONS = {
  nomad: nodeOf(NOMAD),
  swarm: nodeOf(SWARM),
  kubernetes: nodeOf(KUBERNETES),
  mixed: MIXED,
  controller: CONTROLLERS,
};

export type SimulationName = keyof typeof SIMULATIONS;

/** Play every `step`-th seed from `first`, until `endSeed`, the time `endAt`, or this many `failures`. */
export interface Order {
  scheduler: SimulationName;
  /** A seed to play before the others. */
  firstTry: number | undefined;
  first: number;
  step: number;
  endSeed: number;
  endAt: number;
  failures: number;
  shortens: boolean;
}

export interface Share {
  played: number;
  /** In how many histories each thing was reached. */
  tally: Record<string, number>;
  failed: number;
  processorSeconds: number;
}

function* seedsOf({ firstTry, first, step, endSeed }: Order): Generator<number> {
  if (firstTry !== undefined) yield firstTry;
  for (let seed = first; seed < endSeed; seed += step) yield seed;
}

/** Tells of each failure at once. */
async function playShare(order: Order): Promise<Share> {
  const { scheduler, endAt, failures, shortens } = order;
  const tally: Share['tally'] = {};
  // A history makes many errors on purpose, and their stacks take time. A replay of one seed has them.
  if (order.endSeed - order.first > 1) Error.stackTraceLimit = 0;
  let [played, failed] = [0, 0];
  for (const seed of seedsOf(order)) {
    if (Date.now() >= endAt || failed >= failures) break;
    const { reached, failure } = await simulate(seed, SIMULATIONS[scheduler] as Simulation, shortens);
    for (const name of reached) tally[name] = (tally[name] ?? 0) + 1;
    const replay = `npm run sim -- --scheduler ${scheduler} --seed ${seed} --histories 1`;
    if (failure) console.error(`seed ${seed} fails. Replay it with: ${replay}\n${failure}`);
    played++;
    failed += Number(failure !== undefined);
  }
  const { user, system } = process.cpuUsage();
  return { played, failed, tally, processorSeconds: (user + system) / 1e6 };
}

const [order] = await once(process, 'message');
process.send!(await playShare(order), () => process.disconnect());
