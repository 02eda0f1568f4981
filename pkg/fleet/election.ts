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
 */
export class Election {
  readonly #store: Store;
  readonly #options: LeaseOptions;
  readonly #clock: Clock;
  #seen: { lease: Lease; since: number } | undefined;
  #renewed = { monotonic: -Infinity, wall: -Infinity };

  constructor(store: Store, options: LeaseOptions, clock: Clock) {
    this.#store = store;
    this.#options = options;
    this.#clock = clock;
  }

  /**
   * Waits to become the leader, and keeps renewing from then on. Undefined after `stop`.
   * @param tried is told of each try, with its error if it failed
   */
  async win(tried: (error?: unknown) => void, stop: AbortSignal): Promise<Term | undefined> {
    while (!stop.aborted) {
      if (await this.#try(tried)) return this.#term(tried, stop);
      await pause(this.#clock, this.#options.durationMs * RETRY * (1 + this.#clock.random() / 5));
    }
    return undefined;
  }

  /** Lets a standby take over at once. The caller must have stopped acting. */
  async resign(): Promise<void> {
    const lease = await this.#store.readLease(this.#options.name).catch(() => undefined);
    if (lease?.spec?.holderIdentity !== this.#options.identity) return;
    await this.#store.writeLease({ ...lease, spec: { ...lease.spec, holderIdentity: '' } }).catch(() => undefined);
  }

  /** The monotonic clock stands still while a machine is suspended, so the wall clock can end a term too. */
  get #leftMs(): number {
    const { monotonic, wall } = this.#renewed;
    const elapsedMs = Math.max(this.#clock.monotonic() - monotonic, this.#clock.wall() - wall);
    return this.#options.durationMs * ENTITLED - elapsedMs;
  }

  #term(tried: (error?: unknown) => void, stop: AbortSignal): Term {
    const ended = new AbortController();
    const signal = AbortSignal.any([ended.signal, stop]);
    const isLeader = (): boolean => {
      if (this.#leftMs <= 0) ended.abort();
      return !signal.aborted;
    };
    const expire = (): void => {
      if (isLeader()) this.#clock.after(this.#leftMs, expire);
    };
    const renew = async (): Promise<void> => {
      for (;;) {
        await pause(this.#clock, this.#options.durationMs * RETRY);
        if (!isLeader()) return;
        await this.#try(tried, isLeader);
        if (this.#seen?.lease.spec?.holderIdentity !== this.#options.identity) ended.abort();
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
  async #try(tried: (error?: unknown) => void, inTime = (): boolean => true): Promise<boolean> {
    const clock = this.#clock;
    try {
      const held = await within(clock, this.#options.durationMs / 3, 'the Lease', async (signal) => {
        const lease = await this.#store.readLease(this.#options.name, signal);
        if (lease && !this.#isFree(lease)) return false;
        const sent = { monotonic: clock.monotonic(), wall: clock.wall() };
        this.#seen = { lease: await this.#store.writeLease(this.#ours(lease), signal), since: clock.monotonic() };
        if (inTime()) this.#renewed = sent;
        return true;
      });
      tried();
      return held;
    } catch (error) {
      tried(isRefusal(error, 'conflict') ? undefined : error);
      return false;
    }
  }

  #isFree(lease: Lease): boolean {
    const now = this.#clock.monotonic();
    if (this.#seen?.lease.metadata?.resourceVersion !== lease.metadata?.resourceVersion)
      this.#seen = { lease, since: now };
    const { holderIdentity, leaseDurationSeconds = 0 } = lease.spec ?? {};
    if (!holderIdentity || holderIdentity === this.#options.identity) return true;
    return now - (this.#seen?.since ?? now) >= leaseDurationSeconds * 1000;
  }

  #ours(lease: Lease | undefined): Lease {
    const { name, identity, durationMs } = this.#options;
    const now = new Date(this.#clock.wall());
    const { holderIdentity, leaseTransitions = -1 } = lease?.spec ?? {};
    const change = holderIdentity !== identity && { acquireTime: now, leaseTransitions: leaseTransitions + 1 };
    const claim = { holderIdentity: identity, leaseDurationSeconds: Math.ceil(durationMs / 1000), renewTime: now };
    return { metadata: lease?.metadata ?? { name }, spec: { ...lease?.spec, ...change, ...claim } };
  }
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
