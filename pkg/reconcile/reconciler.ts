import pLimit from 'p-limit';
import type { Clock } from '../model/clock.ts';
import type { Release } from '../model/collector.ts';
import type { Ledger } from '../model/ledger.ts';
import type { Resource } from '../model/resource.ts';
import { readersOf, type Source } from '../model/source.ts';
import { plan } from '../plan/plan.ts';
import type { Policy } from '../plan/types.ts';
import { Alarm } from './alarm.ts';
import type { Audit } from './audit.ts';
import { type LedgerFile, LedgerStore } from './ledger-store.ts';
import { SharedLock } from './lock.ts';
import { LookupLimit } from './lookup-limit.ts';
import { type Facts, type Look, Looks } from './looks.ts';
import { MIN_SLEEP_MS } from './loop.ts';
import { newHolds, type Say, withSays } from './object-say.ts';
import { observe, sharedObservation } from './observe.ts';
import { permission } from './permission.ts';
import { refuseApprovalWhilePaused } from './say.ts';
import { NOBODY, passOver, type PassOptions, type PassParts } from './source-pass.ts';
import { survey } from './survey.ts';
import { type StepHook, Teardown } from './teardown.ts';

export type { Look };

/** Everything that the loop touches: a real host, or a simulated one. */
export interface Machine {
  readonly sources: readonly Source[];
  readonly clock: Clock;
  readonly ledger: LedgerFile;
  readonly audit: Audit;
  /** Takes the host-wide lock. */
  readonly lock: () => Promise<Release>;
  /** What operators have written on the Kubernetes objects, as far as that is known. It must not wait. */
  readonly says?: () => readonly Say[] | undefined;
  readonly hook?: StepHook;
}

/** Hears what happens. It must return at once: reporting never delays a teardown. */
export interface Listener {
  looked?(look: Look): void;
  removed?(resource: Resource, succeeded: boolean): void;
  /** A pass has ended, with its last look or with an error. */
  passed?(result: Look | Error, durationMs: number): void;
}

/** Runs the passes. Each source goes through a pass at its own pace, so a slow one delays only its own owners. */
export class Reconciler {
  /** Rings when the next pass should not wait for the timer. */
  readonly alarm: Alarm;
  readonly #machine: Machine;
  readonly #policy: Policy;
  readonly #listener: Listener;
  readonly #store: LedgerStore;
  readonly #lock: SharedLock;
  readonly #looks: Looks;
  readonly #sources: readonly PassParts[];
  /** The sources in a pass, each with the time for which the alarm has been rung since. */
  readonly #underWay = new Map<PassParts, { ended: Promise<unknown>; dueAt: number }>();
  #latest: Look | undefined;

  /** @param intervalMs the longest planned time between two passes */
  constructor(machine: Machine, policy: Policy, intervalMs: number, listener: Listener = {}) {
    const { sources, clock, hook } = machine;
    this.#machine = machine;
    this.#policy = policy;
    this.#listener = listener;
    this.#store = new LedgerStore(machine.ledger);
    this.#lock = new SharedLock(machine.lock);
    this.#looks = new Looks(sources, clock, policy, intervalMs);
    this.alarm = new Alarm(clock, (dueAt) => {
      for (const pass of this.#underWay.values()) pass.dueAt = Math.min(pass.dueAt, dueAt);
      void this.#storeSays();
    });
    const inTurn = pLimit(1);
    this.#sources = sources.map((source) => ({
      source,
      clock,
      store: this.#store,
      collect: policy.collect,
      lookups: new LookupLimit(),
      record: (facts) => this.#record(facts),
      teardown: new Teardown({
        readers: source.needs,
        clock,
        hook,
        audit: (records) => inTurn(() => machine.audit(records)),
        lock: this.#lock,
        permission: permission(this.#store, machine.says),
        onRemoval: (resource, succeeded) => listener.removed?.(resource, succeeded),
        onLateOutcome: () => this.alarm.ringWithin(200),
      }),
    }));
  }

  /** One look at all sources that takes no lock and writes nothing. */
  async scan(approve = NOBODY): Promise<Look> {
    const { sources, clock } = this.#machine;
    const ledger = await this.#store.load();
    const host = await observe(readersOf(sources), clock);
    const surveys = await Promise.all(
      sources.map((source) => survey(source, host, ledger, this.#policy.collect, clock)),
    );
    const wall = new Date(clock.wall()).toISOString();
    const seen = { surveys, resources: host.resources, outcomes: [], busy: NOBODY, approve, elapsedMs: 0, wall };
    return { ...plan(seen, this.#withSays(ledger), this.#policy), surveys, notes: host.notes };
  }

  /**
   * One pass over the sources that are not still in an earlier one. There must be such a source: see `anyFree`.
   * Each source sets the alarm for its own next pass.
   */
  async pass(approve = NOBODY, stop?: AbortSignal): Promise<Look> {
    const { clock } = this.#machine;
    const startedAt = clock.monotonic();
    const free = this.#sources.filter((parts) => !this.#underWay.has(parts));
    const read = sharedObservation(clock);
    const passes = free.map((parts) =>
      this.#passOver(parts, { firstReading: () => read(parts.source.needs), approve, stop }),
    );
    await Promise.allSettled(passes);
    const result = await Promise.all(passes).then(
      () => this.#latest ?? new Error('no source is free for a pass'),
      (error: unknown) => error as Error,
    );
    this.#listener.passed?.(result, clock.monotonic() - startedAt);
    if ('ledger' in result) return result;
    throw result;
  }

  /** Resolves once a source is in no pass. */
  async anyFree(): Promise<void> {
    if (this.#underWay.size === this.#sources.length) await Promise.race(this.#ends());
  }

  /** Resolves once the passes that are under way have ended. */
  async allFree(): Promise<void> {
    await Promise.all(this.#ends());
  }

  #ends(): Promise<unknown>[] {
    return [...this.#underWay.values()].map(({ ended }) => ended);
  }

  #passOver(parts: PassParts, options: PassOptions): Promise<Look> {
    const pass = this.#lock.during(() => passOver(parts, options));
    const end = (wakeInMs: number): void => {
      const rungInMs = state.dueAt - this.#machine.clock.monotonic();
      this.#underWay.delete(parts);
      this.alarm.wakeWithin(Math.max(MIN_SLEEP_MS, Math.min(wakeInMs, rungInMs)));
    };
    const fail = (): void => {
      this.#looks.interrupt(parts.source);
      end(Infinity);
    };
    const state = { ended: pass.then(({ wakeInMs }) => end(wakeInMs), fail), dueAt: Infinity };
    this.#underWay.set(parts, state);
    return pass;
  }

  async #record(facts: Facts): Promise<Look> {
    const look = await this.#store.update((ledger) => {
      const current = this.#withSays(ledger);
      refuseApprovalWhilePaused(current, facts.approve);
      return this.#looks.plan(facts, current);
    });
    this.#latest = look;
    this.#listener.looked?.(look);
    return look;
  }

  #withSays(ledger: Ledger): Ledger {
    const says = this.#machine.says?.();
    return says ? withSays(ledger, says) : ledger;
  }

  /** Safety rule 9: a hold on an object must reach a sweep in another process, which may have the host lock. */
  async #storeSays(): Promise<void> {
    try {
      const says = this.#machine.says?.();
      if (!says?.some(({ hold }) => hold) || newHolds(await this.#store.load(), says).length === 0) return;
      await this.#store.update((ledger) => ({ ledger: this.#withSays(ledger) }));
    } catch {
      // The next pass says what is wrong with the ledger.
    }
  }
}
