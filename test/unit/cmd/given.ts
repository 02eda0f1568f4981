// Runs a command's code with its output captured, and a simulated agent that reports to either store.
import { jest } from '@jest/globals';
import type { Fleet, Invocation, Options } from '../../../cmd/allocgc/invocation.ts';
import { type Flags, loadConfig } from '../../../pkg/config/load.ts';
import { Reporter } from '../../../pkg/fleet/reporter.ts';
import { messageOf } from '../../../pkg/model/verdict.ts';
import { AGENT_MAX_BACKOFF_MS, runLoop } from '../../../pkg/reconcile/loop.ts';
import { Reconciler } from '../../../pkg/reconcile/reconciler.ts';
import { Program } from '../../sim/program.ts';
import { VariableServer } from '../../sim/variables.ts';
import { QUIET, REPORTING, World } from '../../sim/world.ts';
import { orphan } from '../given.ts';

export const printed = { out: '', err: '' };
let readerGone = new AbortController();

const output = (name: keyof typeof printed) => ({
  write: (text: string) => void (printed[name] += text),
  drained: () => Promise.resolve(),
  get failed() {
    return readerGone.signal;
  },
});
jest.unstable_mockModule('../../../pkg/host/streams.ts', () => ({ stdout: output('out'), stderr: output('err') }));

/** Ends a watch. */
export function closeOutput(): void {
  readerGone.abort();
  readerGone = new AbortController();
}

export type Typed = Options & Flags;

/** Starts a command as the command line does. An error is printed, and is status 1. */
export async function start(words: string, typed: Typed, fleet?: Fleet) {
  const { GROUPS } = await import('../../../cmd/allocgc/commands.ts');
  const [name, ...owners] = words.split(' ');
  const spec = Object.values(GROUPS)
    .flat()
    .find(({ usage }) => usage.split(' ')[0] === name)!;
  const flags = typed.source ? [`--source=${typed.source}`] : [];
  const config = loadConfig(typed, { ALLOCGC_SOURCE: fleet && 'swarm' });
  const call: Invocation = { config, owners, options: typed, flags, forController: false, version: '' };
  Object.assign(printed, { out: '', err: '' });
  const status = await (fleet ? spec.onFleet!(call, fleet) : spec.act!(call)).catch((error: unknown) => {
    printed.err += `allocgc: ${messageOf(error)}\n`;
    return 1;
  });
  return { status, ...printed };
}

/** The node `node`, in report mode, with one confirmed leak on port 8080 and one wanted workload. */
export async function fleetWithLeak(storeName: 'nomad' | 'kubernetes') {
  // Virtual time would run on while a command's code is being loaded.
  for (const file of ['get', 'nodes', 'explain', 'send', 'pause'])
    await import(`../../../cmd/allocgc/fleet/${file}.ts`);
  await import('../../../cmd/allocgc/commands.ts');
  const world = new World(1, { mode: 'report' });
  const variables = new VariableServer(world.time);
  const server = storeName === 'nomad' ? variables : world.api;
  const [leaked, wanted] = [await world.run({ name: 'web', port: 8080 }), await world.run({ name: 'db', port: 8082 })];

  const startAgent = () => {
    const program = new Program(world);
    const { clock } = program.machine;
    const { signal } = new AbortController();
    const identity = { ...REPORTING, mode: 'report', version: '1.2.3', sources: ['nomad'] };
    const reporter = new Reporter(
      server.store(() => program.reach()),
      identity,
      clock,
      QUIET,
    );
    const policy = { ...world.settings, maxBackoffMs: AGENT_MAX_BACKOFF_MS };
    const machine = { ...program.machine, commands: reporter.commands };
    const reconciler = new Reconciler(machine, policy, 30_000, reporter.listener);
    world.agent = { program, reconciler };
    void reporter.start(reconciler.timer, signal).then(() => runLoop(reconciler, clock, 30_000, signal));
  };
  startAgent();
  await world.time.run(5000);
  orphan(world, leaked);
  await world.time.run(150_000);

  const fleet: Fleet = { store: server.store(() => Promise.resolve()), clock: new Program(world).machine.clock };
  const allocgc = async (words: string, typed: Typed = {}, on = fleet) => {
    const result = start(words, typed, on);
    await new Promise((loaded) => setTimeout(loaded, 20));
    return world.finish(result);
  };
  return { world, variables, fleet, leaked, wanted, allocgc, startAgent };
}
