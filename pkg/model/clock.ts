import { Blind } from './verdict.ts';

/** Time and randomness, injected so that a simulation replays exactly. */
export interface Clock {
  /** For display only: it may jump. */
  wall(): number;
  /** Never jumps, and is the same for every process on the host. */
  monotonic(): number;
  /** Returns a function that cancels the timer. */
  after(ms: number, fire: () => void): () => void;
  random(): number;
}

export interface Deadline {
  readonly signal: AbortSignal;
  /** Rejects when the time is up, even if `work` ignores the signal. */
  race<T>(what: string, work: Promise<T>): Promise<T>;
  cancel(): void;
}

export function deadline(clock: Clock, ms: number): Deadline {
  const controller = new AbortController();
  const waiting = new Set<() => void>();
  let expired = false;
  const cancel = clock.after(ms, () => {
    expired = true;
    for (const expire of waiting) expire();
    controller.abort();
  });
  const race = <T>(what: string, work: Promise<T>): Promise<T> =>
    new Promise((resolve, reject) => {
      const expire = (): void => reject(new Blind('Timeout', `${what} did not finish within ${ms / 1000}s`));
      if (expired) expire();
      else waiting.add(expire);
      work.then(resolve, reject);
    });
  return { signal: controller.signal, race, cancel };
}

export async function within<T>(
  clock: Clock,
  ms: number,
  what: string,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const limit = deadline(clock, ms);
  try {
    return await limit.race(what, work(limit.signal));
  } finally {
    limit.cancel();
  }
}

/** Ends early on `stop`. */
export function pause(clock: Clock, ms: number, stop?: AbortSignal): Promise<void> {
  return new Promise((done) => {
    const end = (): void => {
      cancel();
      stop?.removeEventListener('abort', end);
      done();
    };
    const cancel = clock.after(stop?.aborted ? 0 : ms, end);
    stop?.addEventListener('abort', end);
  });
}
