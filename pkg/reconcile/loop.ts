import type { Clock } from '../model/clock.ts';
import type { Reconciler } from './reconciler.ts';
import { MIN_SLEEP_MS, type WakeTimer } from './wake-timer.ts';

const JITTER = 0.1;
export const AGENT_MAX_BACKOFF_MS = 5 * 60_000;

/**
 * As a share of the interval, and at most. A pod is one of a DaemonSet, whose pods are all made at the same moment.
 * A thousand starts take the API server most of a minute of processor time.
 */
const START_SPREAD = { pod: { share: 2, mostMs: 60_000 }, host: { share: 1 / 10, mostMs: 3000 } };

/** Waits a random time before an agent's first request, so that a fleet does not ask all at once. `wake` ends the wait. */
export async function spreadStart(
  timer: WakeTimer,
  clock: Clock,
  { intervalMs, isPod }: { readonly intervalMs: number; readonly isPod: boolean },
  stop: AbortSignal,
): Promise<void> {
  const { share, mostMs } = START_SPREAD[isPod ? 'pod' : 'host'];
  stop.addEventListener('abort', () => timer.wake(0), { once: true });
  await timer.sleep(Math.min(mostMs, intervalMs * share) * clock.random());
}

/** The node agent: passes until `stop`. A failed pass is reported to the listener and tried again. */
export async function runLoop(
  reconciler: Reconciler,
  clock: Clock,
  intervalMs: number,
  stop: AbortSignal,
): Promise<void> {
  stop.addEventListener('abort', () => reconciler.timer.wake(0), { once: true });
  reconciler.watch(stop);
  while (!stop.aborted) {
    reconciler.pass(undefined, stop).catch(() => undefined);
    await reconciler.anyFree();
    await reconciler.timer.sleep(Math.max(MIN_SLEEP_MS, intervalMs * (1 - JITTER * clock.random())));
  }
  await reconciler.allFree();
}
