import { type Clock, pause, within } from '../model/clock.ts';
import { Blind } from '../model/verdict.ts';
import { isRefusal, type Lease, type Store } from './store.ts';

/** Shares of the lease's duration: how long a renewal entitles us to act, and the time between tries. */
const ENTITLED = 2 / 3;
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

/**
 * Leader election by a Lease. No two clocks are compared: a standby waits until it has itself seen the Lease unchanged
 * for its whole duration, and a leader stops after two thirds of that, counted from before its last renewal was sent.
 * It is no fence: a request that is already on its way when a term ends may still arrive.
 * Yields each term that this process wins, until `stop`. The caller must stop acting before it asks for the next.
 * @param tried is told of each try, with its error if it failed
 */
export async function* terms(
  store: Store,
  options: LeaseOptions,
  clock: Clock,
  tried: (error?: unknown) => void,
  stop: AbortSignal,
): AsyncGenerator<Term> {
  const { name, identity, durationMs } = options;
  let seen: { lease: Lease; since: number } | undefined;
  let renewed = { monotonic: -Infinity, wall: -Infinity };

  while (!stop.aborted) {
    if (await claim()) yield beginTerm();
    else await pause(clock, durationMs * RETRY * (1 + clock.random() / 5));
  }
  // Resigning lets a standby take over at once.
  const last = await store.readLease(name).catch(() => undefined);
  if (last?.spec?.holderIdentity !== identity) return;
  await store.writeLease({ ...last, spec: { ...last.spec, holderIdentity: '' } }).catch(() => undefined);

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
        await claim(isLeader);
        if (seen?.lease.spec?.holderIdentity !== identity) ended.abort();
      }
    };
    expire();
    void renew();
    const check = (): void => {
      if (!isLeader()) throw new Blind('NotLeader', 'this controller is no longer the leader');
    };
    return { signal, check };
  }

  /** Takes or renews the Lease. A renewal that comes too late does not extend the term. */
  async function claim(inTime = (): boolean => true): Promise<boolean> {
    try {
      const held = await within(clock, durationMs / 3, 'the Lease', async (signal) => {
        const lease = await store.readLease(name, signal);
        if (lease && !isFree(lease)) return false;
        const sent = { monotonic: clock.monotonic(), wall: clock.wall() };
        const written = await store.writeLease(claimed(lease, options, new Date(sent.wall)), signal);
        seen = { lease: written, since: clock.monotonic() };
        if (inTime()) renewed = sent;
        return true;
      });
      tried();
      return held;
    } catch (error) {
      tried(isRefusal(error, 'conflict') ? undefined : error);
      return false;
    }
  }

  function isFree(lease: Lease): boolean {
    const now = clock.monotonic();
    if (!seen || seen.lease.metadata?.resourceVersion !== lease.metadata?.resourceVersion) seen = { lease, since: now };
    const { holderIdentity, leaseDurationSeconds = 0 } = lease.spec ?? {};
    if (!holderIdentity || holderIdentity === identity) return true;
    return now - seen.since >= leaseDurationSeconds * 1000;
  }
}

function claimed(lease: Lease | undefined, { name, identity, durationMs }: LeaseOptions, now: Date): Lease {
  const { holderIdentity, leaseTransitions = -1 } = lease?.spec ?? {};
  const change = holderIdentity !== identity && { acquireTime: now, leaseTransitions: leaseTransitions + 1 };
  const claim = { holderIdentity: identity, leaseDurationSeconds: Math.ceil(durationMs / 1000), renewTime: now };
  return { metadata: lease?.metadata ?? { name }, spec: { ...lease?.spec, ...change, ...claim } };
}

/** A store that sends nothing once the term has ended, and then aborts the calls that are under way. */
export function fenced(store: Store, term: Term): Store {
  const calls = Object.entries(store) as [string, (request: unknown, signal: AbortSignal) => Promise<unknown>][];
  const guarded = calls.map(([name, call]) => [
    name,
    async (request: unknown) => (term.check(), call(request, term.signal)),
  ]);
  return Object.fromEntries(guarded) as Store;
}
