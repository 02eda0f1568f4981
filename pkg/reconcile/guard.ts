import { type Clock, deadline, pause, within } from '../model/clock.ts';
import {
  type Collector,
  type Guard,
  isCollector,
  type Observation,
  type Reader,
  type Release,
  type WhileUnused,
} from '../model/collector.ts';
import { addressesOf, type Kind, type Resource, resourceKey } from '../model/resource.ts';
import { observe } from './observe.ts';
import { checkAlso, type StepLimit } from './step-limit.ts';

const WAIT_MS = 10_000;
/** After a longer wait for the lock, the server is asked again. */
const SHORT_WAIT_MS = 1000;
/** New workloads wait for an address meanwhile. What has not ended by then is killed. */
const HOLD_MS = 800;
/** Lets in the CNI plugins that have been waiting. */
const GAP_MS = 20;
const BATCH = { first: 100, most: 800 };
/** The kinds through which an address is in use. */
const ADDRESS_KINDS: readonly Kind[] = ['ip-lease', 'netns'];

/** How long after the server's answer a step may still begin. */
export const FRESH_MS = 5000;
/** And how long a step that has begun may go on to further batches. */
const BATCH_FRESH_MS = 2 * FRESH_MS;

/** What a step acts on: one observation, and the time of the answer that judged it. */
export interface StepEvidence {
  readonly host: Observation;
  readonly answeredAt: number;
}

/** Safety rule 3: removes what belongs to an address under host-local's lock, in batches that each take under a second. */
export class AddressGuard {
  readonly #guard: Guard | undefined;
  readonly #users: readonly Collector[];
  readonly #clock: Clock;
  #batchSize = BATCH.first;
  #wasStale = false;

  constructor(readers: readonly Reader[], clock: Clock) {
    const collectors = readers.filter(isCollector);
    this.#guard = collectors.find(({ guard }) => guard)?.guard;
    this.#users = collectors.filter(({ kinds }) => kinds.some((kind) => ADDRESS_KINDS.includes(kind)));
    this.#clock = clock;
  }

  /** The step that removes the leases, where there are any. */
  get step(): Resource['step'] | undefined {
    return this.#guard?.step;
  }

  /** One step's batches take turns, and none follows one that could not be finished under the lock. */
  forStep(evidence: StepEvidence, limit: StepLimit): WhileUnused {
    let batches = 0;
    let last: Promise<void> | undefined;
    return (items, addressesIn, work) => {
      const results: Promise<void>[] = [];
      const run = async (): Promise<void> => {
        while (results.length < items.length) {
          const some = items.slice(results.length, results.length + this.#batchSize);
          if (batches++ > 0) await pause(this.#clock, GAP_MS);
          await this.#batch(evidence, limit, some.flatMap(addressesIn), some.length, (signal, race) => {
            const started = work(some, signal).map(race);
            results.push(...started);
            return Promise.allSettled(started);
          });
        }
      };
      if (items.length === 0) return [];
      const all = (last = last ? last.then(run) : run());
      return items.map((_, i) => all.catch(() => undefined).then(() => results[i] ?? all));
    };
  }

  async #batch(
    evidence: StepEvidence,
    limit: StepLimit,
    addresses: readonly string[],
    size: number,
    work: (signal: AbortSignal, race: (operation: Promise<void>) => Promise<void>) => Promise<unknown>,
  ): Promise<void> {
    const clock = this.#clock;
    limit.signal.throwIfAborted();
    const askedAt = clock.monotonic();
    const { release, lockedAt } = await this.#lock();
    const hold = deadline(clock, Math.max(0, lockedAt + HOLD_MS - clock.monotonic()));
    const race = <T>(operation: Promise<T>): Promise<T> => hold.race("the work under host-local's lock", operation);
    try {
      this.#requireFresh(evidence, lockedAt - askedAt, limit);
      if (await race(this.#hasNewUser(evidence.host, new Set(addresses)))) limit.postpone('an address has a new user');
      checkAlso(hold.signal, () => limit.signal.throwIfAborted());
      await race(work(hold.signal, race));
      this.#wasStale = false;
    } finally {
      release();
      hold.cancel();
      this.#adapt(size, clock.monotonic() - lockedAt);
    }
  }

  async #lock(): Promise<{ release: Release; lockedAt: number }> {
    const [guard, clock] = [this.#guard, this.#clock];
    if (!guard) throw new Error("no collector can take host-local's lock");
    let lockedAt: number | undefined;
    const release = await within(clock, WAIT_MS, "taking host-local's lock", async (signal) => {
      const unlock = await guard.acquire(signal, () => (lockedAt = clock.monotonic()));
      if (signal.aborted) unlock();
      return unlock;
    });
    return { release, lockedAt: lockedAt ?? clock.monotonic() };
  }

  /** Safety rule 1. The next pass asks again. Twice in a row is a failure, so that an operator learns of it. */
  #requireFresh({ answeredAt }: StepEvidence, waitedMs: number, limit: StepLimit): void {
    if (this.#clock.monotonic() - answeredAt <= BATCH_FRESH_MS && waitedMs <= SHORT_WAIT_MS) return;
    if (this.#wasStale)
      throw new Error("twice in a row, the server's answer expired while allocgc waited for host-local's lock");
    this.#wasStale = true;
    limit.postpone('the server must be asked again');
  }

  /** The planner has already considered every user that `earlier` shows. */
  async #hasNewUser(earlier: Observation, addresses: ReadonlySet<string>): Promise<boolean> {
    const usersIn = (host: Observation): string[] =>
      this.#users
        .flatMap((collector) => host.of(collector))
        .flatMap((user) =>
          addressesOf(user).flatMap((one) => (addresses.has(one) ? `${one} ${identityOf(user)}` : [])),
        );
    const now = await observe(this.#users, this.#clock, { limitMs: HOLD_MS, recheck: { addresses, earlier } });
    for (const { message } of now.failures.values()) throw new Error(message);
    const known = new Set(usersIn(earlier));
    return usersIn(now).some((user) => !known.has(user));
  }

  #adapt(size: number, heldMs: number): void {
    if (heldMs >= HOLD_MS) this.#batchSize = Math.ceil(size / 8);
    else if (size === this.#batchSize && heldMs < HOLD_MS / 3) this.#batchSize = Math.min(BATCH.most, 2 * size);
  }
}

/** A lease keeps its path when it passes to another holder. */
const identityOf = (user: Resource): string =>
  `${resourceKey(user)} ${user.kind === 'ip-lease' ? String(user.holder) : ''}`;
