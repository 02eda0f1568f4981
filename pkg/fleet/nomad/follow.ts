import { pause } from '../../model/clock.ts';
import type { Following } from '../watcher.ts';
import type { Variable, Variables, Wait } from './variables.ts';

/** A connection that has silently died is noticed after about this long. */
const WAIT_S = 60;
const RETRY_MS = { first: 500, most: 5000 };
/** The time between queries doubles while each is answered at once, and so a command waits half a second at most. */
const PACE_MS = { first: 20, most: 500 };
const QUICK_MS = 1000;

const paceAfter = (quickAnswers: number): number =>
  quickAnswers % 2 === 0 ? 0 : Math.min(PACE_MS.most, PACE_MS.first * 2 ** quickAnswers);

/**
 * Repeats a blocking query. After a failure it starts from no index, since the servers may have been rebuilt.
 *
 * Safety rule 9: only the leader answers. A server that is cut off from it would hide a pause, and give no error.
 *
 * A missing variable has the index of all variables, which each report of the fleet moves. After any pause that index is
 * old, and the server answers at once. So every second query follows without a pause, or a large fleet would poll for ever.
 * @param query returns the index to wait from
 */
export async function follow(
  following: Following,
  query: (wait?: Wait) => Promise<number>,
  leastMs = 0,
): Promise<void> {
  const { clock, changed, stop } = following;
  let [after, retryMs, quickAnswers] = [0, RETRY_MS.first, 0];
  while (!stop.aborted) {
    const askedAt = clock.monotonic();
    try {
      const seconds = Math.round(WAIT_S * (1 + clock.random() / 2));
      const wait = after > 0 ? { after, seconds } : undefined;
      after = Math.max(1, await query(wait));
      retryMs = RETRY_MS.first;
      changed();
      quickAnswers = wait && clock.monotonic() - askedAt < QUICK_MS ? quickAnswers + 1 : 0;
      const paceMs = Math.max(leastMs, paceAfter(quickAnswers));
      if (paceMs > 0) await pause(clock, paceMs);
    } catch (error) {
      after = 0;
      changed(error);
      await pause(clock, retryMs * (1 + clock.random()));
      retryMs = Math.min(RETRY_MS.most, retryMs * 2);
    }
  }
}

/** Returns a function that gives the variable's latest contents, or undefined before the first read. */
export function followVariable<T>(
  variables: Variables,
  path: string,
  decode: (variable: Variable | undefined) => T,
  following: Following,
): () => T | undefined {
  let latest: T | undefined;
  void follow(following, async (wait) => {
    const { index, variable } = await variables.read({ path, wait }, following.stop);
    latest = decode(variable);
    return index;
  });
  return () => latest;
}
