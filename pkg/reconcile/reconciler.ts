import pLimit from 'p-limit';
import type { Clock } from '../model/clock.ts';
import type { Release } from '../model/collector.ts';
import type { Ledger } from '../model/ledger.ts';
import type { Resource } from '../model/resource.ts';
import { readersOf, type Source } from '../model/source.ts';
import { plan } from '../plan/plan.ts';
import type { Policy } from '../plan/types.ts';
import { askServer } from './ask-server.ts';
import type { Audit, TakenCommand } from './audit.ts';
import { type LedgerFile, LedgerStore } from './ledger-store.ts';
import { sharedLock, type UnderLock } from './lock.ts';
import { LookupLimit } from './lookup-limit.ts';
import { observe, type ObserveOptions, sharedObservation } from './observe.ts';
import { refuseApprovalWhilePaused } from './operator-commands.ts';
import { permission } from './permission.ts';
import { NOBODY, type PassOptions, passOver, type PassParts } from './source-pass.ts';
import { type Facts, type PassResult, SourcePlanner } from './source-planner.ts';
import { newStops, type StoreCommands, withCommands } from './store-commands.ts';
import { type StepHook, Teardown } from './teardown.ts';
import { MIN_SLEEP_MS, WakeTimer } from './wake-timer.ts';

/** Everything that the loop touches: a real host, or a simulated one. */
export interface Machine {
  readonly sources: readonly Source[];
  readonly clock: Clock;
  readonly ledger: LedgerFile;
  readonly audit: Audit;
  /** Takes the host-wide lock. */
  readonly lock: () => Promise<Release>;
  /** What operators have written in the fleet's store, as far as that is known. It must not wait. */
  readonly commands?: () => StoreCommands;
  readonly hook?: StepHook;
}

/** Is told what happens. It must return at once: reporting never delays a teardown. */
export interface Listener {
  /** The ledger has taken in these commands from the fleet's store. */
  commanded?(taken: readonly TakenCommand[], ledger: Ledger): void;
  planned?(passResult: PassResult): void;
  removed?(resource: Resource, succeeded: boolean): void;
  /** A pass has ended, with its last result or with an error. */
  passed?(result: PassResult | Error, durationMs: number): void;
}

/** Runs the passes. Each source goes through a pass at its own pace, so a slow one delays only its own owners. */
export class Reconciler {
  /** Wake it when the next pass should not wait for the interval. */
  readonly timer: WakeTimer;
  readonly #machine: Machine;
  readonly #policy: Policy;
  readonly #listener: Listener;
  readonly #store: LedgerStore;
  readonly #lock: UnderLock;
  readonly #planner: SourcePlanner;
  readonly #sources: readonly PassParts[];
  /** The sources in a pass, each with the time for which the timer has been woken since. */
  readonly #underWay = new Map<PassParts, { ended: Promise<unknown>; dueAt: number }>();
  #latest: PassResult | undefined;

  /** @param intervalMs the longest planned time between two passes */
  constructor(machine: Machine, policy: Policy, intervalMs: number, listener: Listener = {}) {
    const { sources, clock, hook } = machine;
    this.#machine = machine;
    this.#policy = policy;
    this.#listener = listener;
    this.#store = new LedgerStore(machine.ledger);
    this.#lock = sharedLock(machine.lock);
    this.#planner = new SourcePlanner(sources, clock, policy, intervalMs);
    this.timer = new WakeTimer(clock, (dueAt) => {
      for (const pass of this.#underWay.values()) pass.dueAt = Math.min(pass.dueAt, dueAt);
      void this.#storeCommands();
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
        permission: permission(this.#store, machine.commands),
        onRemoval: (resource, succeeded) => listener.removed?.(resource, succeeded),
        onLateOutcome: () => this.timer.wake(200),
      }),
    }));
  }

  /** One pass over all sources that takes no lock and writes nothing. */
  async scan(approve = NOBODY, justRead?: ObserveOptions['justRead']): Promise<PassResult> {
    const { sources, clock } = this.#machine;
    const ledger = await this.#store.load();
    const limitMs = sources.find(({ observeMs }) => observeMs)?.observeMs;
    const host = await observe(readersOf(sources), clock, { limitMs, justRead });
    const answers = await Promise.all(sources.map((one) => askServer(one, host, ledger, this.#policy.collect, clock)));
    const wall = new Date(clock.wall()).toISOString();
    const input = { answers, resources: host.resources, outcomes: [], busy: NOBODY, approve, elapsedMs: 0, wall };
    return { ...plan(input, this.#withCommands(ledger).ledger, this.#policy), answers, notes: host.notes };
  }

  /**
   * One pass over the sources that are not still in an earlier one. There must be such a source: see `anyFree`.
   * Each source sets the timer for its own next pass.
   */
  async pass(approve = NOBODY, stop?: AbortSignal): Promise<PassResult> {
    const { clock } = this.#machine;
    const startedAt = clock.monotonic();
    const free = this.#sources.filter((parts) => !this.#underWay.has(parts));
    const read = sharedObservation(clock);
    const passes = free.map((parts) =>
      this.#passOver(parts, {
        firstObservation: () => read(parts.source.needs, parts.source.observeMs),
        approve,
        stop,
      }),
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

  /** Lets the sources wake the timer when their servers have changed, until `stop`. */
  watch(stop: AbortSignal): void {
    const { sources, clock } = this.#machine;
    for (const source of sources) source.watch?.({ clock, wake: (ms) => this.timer.wake(ms), stop });
  }

  /** Resolves once some source is not in a pass. */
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

  #passOver(parts: PassParts, options: PassOptions): Promise<PassResult> {
    const pass = this.#lock(() => passOver(parts, options));
    const end = (wakeInMs: number): void => {
      const wokenInMs = state.dueAt - this.#machine.clock.monotonic();
      this.#underWay.delete(parts);
      this.timer.shorten(Math.max(MIN_SLEEP_MS, Math.min(wakeInMs, wokenInMs)));
    };
    const fail = (): void => {
      this.#planner.interrupt(parts.source);
      end(Infinity);
    };
    const state = { ended: pass.then(({ wakeInMs }) => end(wakeInMs), fail), dueAt: Infinity };
    this.#underWay.set(parts, state);
    return pass;
  }

  async #record(facts: Facts): Promise<PassResult> {
    const { taken, ...result } = await this.#store.update((before) => {
      const { ledger, taken } = this.#withCommands(before);
      refuseApprovalWhilePaused(ledger, facts.approve);
      return { taken, ...this.#planner.plan(facts, ledger) };
    });
    this.#latest = result;
    if (taken.length > 0) this.#listener.commanded?.(taken, result.ledger);
    this.#listener.planned?.(result);
    return result;
  }

  #withCommands(ledger: Ledger): ReturnType<typeof withCommands> {
    return withCommands(ledger, this.#machine.commands?.());
  }

  /** Safety rule 9: a hold or a pause in the store must reach a sweep in another process, which may have the host lock. */
  async #storeCommands(): Promise<void> {
    try {
      const commands = this.#machine.commands?.();
      if (!commands) return;
      const { pause, brake, holds } = newStops(this.#store.loadNow(), commands);
      if (!pause && !brake && holds.length === 0) return;
      const { taken, ledger } = await this.#store.update((before) => this.#withCommands(before));
      if (taken.length > 0) this.#listener.commanded?.(taken, ledger);
    } catch {
      // The next pass reports what is wrong with the ledger.
    }
  }
}
