// Nomad and Swarm on one host. Each has a world of its own; they share time, the locks, the disk and one agent.
import fc from 'fast-check';
import { DEFAULT_KINDS } from '../../pkg/model/resource.ts';
import type { ServerAnswer } from '../../pkg/model/source.ts';
import { installDrivers, visibleIfApproved } from './drivers.ts';
import type { Event } from './event.ts';
import { eventsOf, jobs, play, schedule } from './events.ts';
import { operatorSays, resumeAll } from './operator-events.ts';
import { NOMAD } from './scheduler.ts';
import { isQuiet, unsettled } from './settled.ts';
import type { Simulation } from './simulate.ts';
import { SWARM } from './swarm.ts';
import { EXEMPTIONS } from './workload.ts';
import { World } from './world.ts';

const SETTINGS = {
  graceMs: 15_000,
  intervalMs: 20_000,
  collect: new Set([...DEFAULT_KINDS, 'directory', 'idle-helper']),
};
const SETTLE_MS = 20 * 60_000;
/** These concern the whole host, so they are played on the world that has the agent. */
const HOST_WIDE =
  /^(crash|reboot|clock jump|full disk|agent down|damaged ledger|pause|release and resume)$|sweep beside|operator's command/;
const TROUBLES = ['slow server', 'partition', 'hung call', 'unreadable host'];

interface MixedHistory {
  seed: number;
  /** Only the second source's faults are its own: the first must not feel them. */
  swarmIsFirst: boolean;
  jobs: Event['job'][][];
  events: { onSecond: boolean; event: Event }[];
}

const troubles = fc.tuple(eventsOf(SWARM), fc.constantFrom(...TROUBLES)).map(([event, kind]) => ({ ...event, kind }));
const events = fc.oneof(
  { weight: 5, arbitrary: fc.record({ onSecond: fc.boolean(), event: eventsOf({ ...NOMAD, faults: undefined }) }) },
  { weight: 1, arbitrary: fc.record({ onSecond: fc.constant(true), event: troubles }) },
);
const histories: fc.Arbitrary<MixedHistory> = fc.record({
  seed: fc.noShrink(fc.nat()),
  swarmIsFirst: fc.boolean(),
  jobs: fc.array(fc.array(jobs, { minLength: 1, maxLength: 4 }), { minLength: 2, maxLength: 2 }),
  events: fc.array(events, { minLength: 1, maxLength: 18, size: 'max' }),
});

/** While nothing is wrong with the first source or the host, it is judged on time, whatever the second does. */
function watchPace(first: World, second: World): (answers: readonly ServerAnswer[]) => void {
  let last: { serverAnswer?: ServerAnswer; at: number } = { at: 0 };
  const check = () => {
    const lateMs = first.time.now - Math.max(last.at, first.disturbedAt) - SETTINGS.intervalMs;
    if (first.faults === 0 && lateMs > 3000)
      first.oracle.fail(`${first.scheduler.name} had to wait for another source`);
    else first.time.after(1000, check);
  };
  check();
  return (answers) => {
    const serverAnswer = answers.find(({ source }) => source === first.scheduler.name);
    if (!serverAnswer || serverAnswer === last.serverAnswer) return;
    last = { serverAnswer, at: first.time.now };
    if (second.replyMs > 0) first.reach('event', 'a source is judged while the other is slow');
  };
}

async function settle(worlds: World[]): Promise<void> {
  const [{ time, oracle }] = worlds;
  await time.run(SETTINGS.graceMs + SETTINGS.intervalMs + 1000, () => worlds.every(({ traps }) => traps.length === 0));
  for (const world of worlds) world.traps = [];
  await time.run(SETTLE_MS, () => worlds.every(isQuiet));
  await time.run(9000);
  await time.run(SETTLE_MS, () => worlds.every(isQuiet));
  await worlds[0].finish(operatorSays(worlds[0], resumeAll(worlds[0])));
  // A request that hangs has timed out by then, and both sources have been asked again.
  await time.run(30_000 + 2 * SETTINGS.intervalMs);

  let complaint: string | undefined = 'the agent never ended a pass';
  worlds[0].listener.passed = () => (complaint = worlds.map(unsettled).find(Boolean));
  if (!(await time.run(SETTLE_MS, () => complaint === undefined))) oracle.fail(`never settled: ${complaint}`);
}

export const MIXED: Simulation<MixedHistory> = {
  histories,
  async play(history, trace) {
    const played = history.events.filter(({ event }) => !event.kind.includes('object'));
    const visible = visibleIfApproved(played.map(({ event }) => event));
    const allJobs = [...history.jobs.flat(), ...played.map(({ event }) => event.job)];
    const isPrecious = allJobs.some((job) => job.precious);
    const settings = { ...SETTINGS, exempt: isPrecious ? EXEMPTIONS : undefined };
    const first = new World(history.seed, settings, history.swarmIsFirst ? SWARM : NOMAD);
    const second = new World(history.seed, settings, history.swarmIsFirst ? NOMAD : SWARM, first);
    const worlds = [first, second];
    const { time } = first;

    for (const world of worlds) installDrivers(world, allJobs);
    worlds.forEach((world, i) => history.jobs[i].forEach((job) => schedule(world, visible(job), 0)));
    await time.run(1);
    first.startAgent();
    const judged = watchPace(first, second);
    first.listener.planned = ({ answers, ledger }) => {
      judged(answers);
      const states = Object.values(ledger.owners).flatMap(({ owner, statuses }) =>
        statuses.map((one) => `${owner.source}/${owner.id.slice(0, 10)} ${one.phase} ${one.reason} ${one.because}`),
      );
      trace?.(`${time.now} look: ${states.join('; ')}`);
    };

    const pasts = new Map(worlds.map((world) => [world, { backup: world.servers.snapshot() }]));
    for (const { onSecond, event } of played) {
      const world = onSecond && !HOST_WIDE.test(event.kind) ? second : first;
      await time.run(event.afterMs);
      trace?.(`${time.now} ${world.scheduler.name}: ${event.kind}: pick ${event.pick}, ${event.ms} ms, ${event.flag}`);
      play(world, { ...event, job: visible(event.job) }, pasts.get(world)!);
    }
    await settle(worlds);
    return {
      reached: new Set(worlds.flatMap(({ reached }) => [...reached])),
      violations: worlds.flatMap(({ oracle }) => oracle.violations),
    };
  },
};
