import { expect, test } from '@jest/globals';
import { withBreak } from '../../../pkg/cluster/controller.ts';
import { pause } from '../../../pkg/model/clock.ts';
import type { Reader } from '../../../pkg/model/collector.ts';
import type { JudgeContext, Source } from '../../../pkg/model/source.ts';
import { Program } from '../../sim/program.ts';
import { NOMAD, type Scheduler } from '../../sim/scheduler.ts';
import { World } from '../../sim/world.ts';
import { blindReason, leaveRemains, many, MINUTE, running, timeUntilGone } from '../given.ts';

/** Nomad, with one more reader. */
const alsoReading = (listFor: (program: Program) => Reader['list'], observeMs?: number): Scheduler => ({
  ...NOMAD,
  sourceFor(world, program) {
    const source = NOMAD.sourceFor(world, program);
    return { ...source, observeMs, needs: [...source.needs, { name: 'more', list: listFor(program) }] };
  },
});

test("rule 3: a reader may repeat what it read of a leak that is being removed, and never of a neighbour's", async () => {
  const repeated = new Set<string>();
  const note: Reader['list'] = ({ leaving = [] }) => (leaving.forEach(({ id }) => repeated.add(id)), []);
  const { world, workloads } = await running(
    many(2),
    {},
    alsoReading(() => note),
  );
  leaveRemains(world, workloads[0]);
  await timeUntilGone(world, workloads[0]);
  expect(workloads.map(({ id }) => [...repeated].some((one) => one.includes(id)))).toEqual([true, false]);
});

test.each([
  [undefined, 'Timeout'],
  [5 * MINUTE, undefined],
])('a listing that takes a minute, for a source that allows %s ms, is blind with: %s', async (observeMs, reason) => {
  const slowly = (program: Program) => () => pause(program.machine.clock, MINUTE).then(() => []);
  const { world } = await running([{}], {}, alsoReading(slowly, observeMs));
  await world.time.run(3 * MINUTE);
  expect(blindReason(world)).toBe(reason);
});

test.each([
  [10_000, true, 250],
  [10_000, false, 0],
  [100, true, 0],
])(
  'a controller with %i owners, when no step follows (%s), leaves %i ms for its lease',
  async (count, mayUseCache, ms) => {
    const world = new World();
    const source = { judge: () => Promise.resolve({}) } as unknown as Source;
    const { judge } = withBreak(source, new Program(world).machine.clock);
    await world.finish(judge(Array(count), { mayUseCache } as JudgeContext));
    expect(world.time.now).toBe(ms);
  },
);
