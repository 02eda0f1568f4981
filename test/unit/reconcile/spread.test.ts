import { expect, test } from '@jest/globals';
import { spreadStart } from '../../../pkg/reconcile/loop.ts';
import { WakeTimer } from '../../../pkg/reconcile/wake-timer.ts';
import { Program } from '../../sim/program.ts';
import { World } from '../../sim/world.ts';
import { MINUTE } from '../given.ts';

/** When each of 100 agents that start together makes its first request. */
async function starts(
  intervalMs: number,
  isPod: boolean,
  meanwhile?: (timer: WakeTimer, stop: AbortController) => void,
) {
  const world = new World();
  const { clock } = new Program(world).machine;
  const times = Array.from({ length: 100 }, async () => {
    const [timer, stop] = [new WakeTimer(clock), new AbortController()];
    clock.after(1, () => meanwhile?.(timer, stop));
    await spreadStart(timer, clock, { intervalMs, isPod }, stop.signal);
    return world.time.now;
  });
  return world.finish(Promise.all(times));
}

test.each([
  [30_000, true, 60_000],
  [2000, true, 4000],
  [60 * MINUTE, true, 60_000],
  [30_000, false, 3000],
  [60 * MINUTE, false, 3000],
  [1000, false, 100],
])('with an interval of %i ms (in a pod: %s), starts are spread over %i ms', async (intervalMs, isPod, overMs) => {
  const fifths = (await starts(intervalMs, isPod)).map((ms) => Math.ceil((5 * ms) / overMs));
  expect(new Set(fifths)).toEqual(new Set([1, 2, 3, 4, 5]));
});

test("an operator's command, or the signal to stop, ends the wait", async () => {
  expect(Math.max(...(await starts(30_000, true, (timer) => timer.wake(0))))).toBe(1);
  expect(Math.max(...(await starts(30_000, true, (_, stop) => stop.abort())))).toBe(1);
});
