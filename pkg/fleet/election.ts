import { type Clock, pause, within } from '../model/clock.ts';
import { Blind } from '../model/verdict.ts';
import { isRefusal } from './refused.ts';

/** Shares of the lease's duration: how long a renewal entitles us to act, and the time between tries. */
export const ENTITLED = 2 / 3;
const RETRY = 1 / 7;

/** A time as the leader. */
export interface Term {
  /** Aborts when the term ends. */
  readonly signal: AbortSignal;
  /** Throws once it has ended. It reads the clock, so it also knows in a process that has just woken from a freeze. */
  readonly check: () => void;
}

export interface LeaseOptions {
  readonly name: string;
  /** Unique to this process. */
  readonly identity: string;
  readonly durationMs: number;
}

/** One process's claim on a store's lease or lock. */
export interface Candidate {
  /**
   * Takes or renews it. After true, no other candidate gets it for two thirds of the duration, counted from this call.
   * False means that another has it.
   */
  claim(signal: AbortSignal): Promise<boolean>;
  /** Lets a standby take over at once, if this candidate has it. */
  resign(): Promise<void>;
}

/**
 * Leader election. No two clocks are compared: a leader stops after two thirds of the duration, counted from before its
 * last renewal was sent. It is no fence: a request that is already on its way when a term ends may still arrive.
 * Yields each term that this process wins, until `stop`. The caller must stop acting before it asks for the next.
 * @param tried is told of each try, with its error if it failed
 */
export async function* terms(
  candidate: Candidate,
  { durationMs }: LeaseOptions,
  clock: Clock,
  tried: (error?: unknown) => void,
  stop: AbortSignal,
): AsyncGenerator<Term> {
  let renewed = { monotonic: -Infinity, wall: -Infinity };

  while (!stop.aborted) {
    if (await claim()) yield beginTerm();
    else await pause(clock, durationMs * RETRY * (1 + clock.random() / 5));
  }
  await candidate.resign().catch(() => undefined);

  /** The monotonic clock stands still while a machine is suspended, so the wall clock can end a term too. */
  function leftMs(): number {
    const elapsedMs = Math.max(clock.monotonic() - renewed.monotonic, clock.wall() - renewed.wall);
    return durationMs * ENTITLED - elapsedMs;
  }

  function beginTerm(): Term {
    const ended = new AbortController();
    const signal = AbortSignal.any([ended.signal, stop]);
    const isLeader = (): boolean => {
      if (leftMs() <= 0) ended.abort();
      return !signal.aborted;
    };
    const expire = (): void => {
      if (isLeader()) clock.after(leftMs(), expire);
    };
    const renew = async (): Promise<void> => {
      for (;;) {
        await pause(clock, durationMs * RETRY);
        if (!isLeader()) return;
        if ((await claim(isLeader)) === false) ended.abort();
      }
    };
    expire();
    void renew();
    const check = (): void => {
      if (!isLeader()) throw new Blind('NotLeader', 'this controller is no longer the leader');
    };
    return { signal, check };
  }

  /** Undefined after a failure. A renewal that comes too late does not extend the term. */
  async function claim(inTime = (): boolean => true): Promise<boolean | undefined> {
    try {
      const sent = { monotonic: clock.monotonic(), wall: clock.wall() };
      const held = await within(clock, durationMs / 3, 'the election', (signal) => candidate.claim(signal));
      if (held && inTime()) renewed = sent;
      tried();
      return held;
    } catch (error) {
      tried(isRefusal(error, 'conflict') ? undefined : error);
      return undefined;
    }
  }
}

/**
 * A client that sends nothing once the term has ended, and then aborts the calls that are under way.
 * @param client is a plain object, and each of its functions takes one request and a signal
 */
export function fenced<T extends object>(client: T, term: Term): T {
  const calls = Object.entries(client) as [string, (request: unknown, signal: AbortSignal) => Promise<unknown>][];
  const guarded = calls.map(([name, call]) => [
    name,
    async (request: unknown) => (term.check(), call(request, term.signal)),
  ]);
  return Object.fromEntries(guarded) as T;
}
