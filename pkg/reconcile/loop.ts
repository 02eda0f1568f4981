import type { Clock } from '../model/clock.ts';
import type { Reconciler } from './reconciler.ts';
import { MIN_SLEEP_MS } from './wake-timer.ts';

const JITTER = 0.1;
export const AGENT_MAX_BACKOFF_MS = 5 * 60_000;

/** The node agent: passes until `stop`. A failed pass is reported to the listener and tried again. */
export async function runLoop(
  reconciler: Reconciler,
  clock: Clock,
  intervalMs: number,
  stop: AbortSignal,
): Promise<void> {
  stop.addEventListener('abort', () => reconciler.timer.wake(0), { once: true });
  while (!stop.aborted) {
    reconciler.pass(undefined, stop).catch(() => undefined);
    await reconciler.anyFree();
    await reconciler.timer.sleep(Math.max(MIN_SLEEP_MS, intervalMs * (1 - JITTER * clock.random())));
  }
  await reconciler.allFree();
}
