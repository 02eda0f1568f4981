import fc from 'fast-check';
import { DEFAULT_KINDS, OPT_IN_KINDS } from '../../pkg/model/resource.ts';
import { installDrivers, visibleIfApproved } from './drivers.ts';
import type { Event } from './event.ts';
import { eventsOf, jobs, play, schedule } from './events.ts';
import { fleetEventsOf, settleFleet, storeFor } from './fleet-events.ts';
import { operatorSays, resumeAll } from './operator-events.ts';
import type { Scheduler } from './scheduler.ts';
import { isQuiet, unsettled } from './settled.ts';
import type { Simulation } from './simulate.ts';
import { EXEMPTIONS } from './workload.ts';
import { World } from './world.ts';

const SETTINGS = { graceMs: 15_000, intervalMs: 20_000, collect: new Set([...DEFAULT_KINDS, ...OPT_IN_KINDS]) };
/** Long enough for the longest backoff, after the longest shutdown. */
const SETTLE_MS = 20 * 60_000;

export interface History {
  seed: number;
  jobs: Event['job'][];
  events: Event[];
}

const historiesOf = (scheduler: Scheduler): fc.Arbitrary<History> =>
  fc.record({
    seed: fc.noShrink(fc.nat()),
    jobs: fc.array(jobs, { minLength: 1, maxLength: 5, size: 'max' }),
    events: fc.array(eventsOf(scheduler, fleetEventsOf(scheduler.name)), { minLength: 1, maxLength: 14, size: 'max' }),
  });

const brief = (job: Event['job']) =>
  JSON.stringify(job, (_, value) => (value === false || value === 0 ? undefined : value));

function withVisibleTasks(history: History): History {
  const visible = visibleIfApproved(history.events);
  return {
    ...history,
    jobs: history.jobs.map(visible),
    events: history.events.map((one) => ({ ...one, job: visible(one.job) })),
  };
}

async function playHistory(scheduler: Scheduler, history: History, trace?: (line: string) => void): Promise<World> {
  const kinds = history.events.map(({ kind }) => kind);
  const reports = storeFor(scheduler.name, history.seed, kinds);
  const allJobs = [...history.jobs, ...history.events.map(({ job }) => job)];
  const exempt = allJobs.some(({ precious }) => precious) ? EXEMPTIONS : undefined;
  const world = new World(history.seed, { ...SETTINGS, reports, exempt }, scheduler);
  const { time, oracle, node } = world;
  world.servers.showsKeys = history.seed % 3 > 0;
  world.servers.hasCutOffFollower = history.seed % 4 === 0;
  installDrivers(world, allJobs);
  let lookedAt = -1;
  let complaint: string | undefined = 'the agent never ended a pass';
  let settling = false;
  if (reports) world.reach('store', reports);
  world.listener = {
    commanded(taken) {
      for (const { command, refused } of taken) {
        world.reach('command', `${command}${refused ? ', refused' : ''}`);
        trace?.(`${time.now} command: ${command} ${refused ?? ''}`);
      }
    },
    planned({ answers, ledger }) {
      for (const { blind, judged } of answers) {
        if (blind) world.reach('verdict', 'Unknown');
        for (const { verdict } of judged) world.reach('verdict', verdict.is === 'unknown' ? 'Unknown' : verdict.reason);
      }
      const statuses = Object.values(ledger.owners).flatMap(({ owner, statuses: all }) =>
        all.map((one) => ({ owner, ...one })),
      );
      for (const { phase, reason, because } of statuses) {
        if (phase === 'Held') world.reach('held', because);
        if (phase === 'Reported') world.reach('finding', reason);
      }
      trace?.(
        `${time.now} look: ${statuses.map((s) => `${s.owner.id.split('-a')[0]} ${s.phase} ${s.reason} ${s.because}`).join('; ')}`,
      );
    },
    passed() {
      lookedAt = time.now;
      if (settling) complaint = unsettled(world);
    },
  };

  for (const job of history.jobs) schedule(world, job, 0);
  await time.run(1);
  world.startAgent();
  const past = { backup: world.servers.snapshot() };
  for (const event of history.events) {
    await time.run(event.afterMs);
    trace?.(
      `${time.now} ${event.kind}: pick ${event.pick}, ${event.ms} ms, ${event.flag}${/start|reused/.test(event.kind) ? `, ${brief(event.job)}` : ''}`,
    );
    play(world, event, past);
  }

  // Traps get their chance at the teardowns that the last events caused. Then all faults stop.
  await time.run(SETTINGS.graceMs + SETTINGS.intervalMs + 1000, () => world.traps.length === 0);
  world.traps = [];
  await time.run(SETTLE_MS, () => isQuiet(world));
  await time.run(9000);
  await time.run(SETTLE_MS, () => isQuiet(world));
  await settleFleet(world, SETTLE_MS);
  await world.finish(operatorSays(world, resumeAll(world)));
  trace?.(`${time.now} the faults have stopped`);

  settling = true;
  if (!(await time.run(SETTLE_MS, () => complaint === undefined))) oracle.fail(`never settled: ${complaint}`);
  const [changes, settledAt] = [oracle.changes, time.now];
  await time.run(SETTLE_MS, () => lookedAt > settledAt + SETTINGS.graceMs);
  if (complaint ?? oracle.changes !== changes)
    oracle.fail(`did not stay settled: ${complaint ?? 'something more was removed'}`);
  if (node.reusedPid) world.reach('fault', 'reused PID');
  return world;
}

/** One node of this scheduler, with its agent. */
export const nodeOf = (scheduler: Scheduler): Simulation<History> => ({
  histories: historiesOf(scheduler),
  async play(history, trace) {
    for (const job of history.jobs) trace?.(`job ${brief(job)}`);
    const { reached, oracle } = await playHistory(scheduler, withVisibleTasks(history), trace);
    return { reached, violations: oracle.violations };
  },
});
