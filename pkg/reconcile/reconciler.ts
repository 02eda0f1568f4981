import { type Clock, within } from '../model/clock.ts';
import { type Collector, isCollector, type Reader, type Release } from '../model/collector.ts';
import type { Ledger } from '../model/ledger.ts';
import { type Resource, type Stage, STAGES, type Step } from '../model/resource.ts';
import { readersOf, type Source, type Survey } from '../model/source.ts';
import { plan } from '../plan/plan.ts';
import type { Plan, Policy, Seen, Work } from '../plan/types.ts';
import { Alarm } from './alarm.ts';
import type { Audit } from './audit.ts';
import { type LedgerFile, LedgerStore } from './ledger-store.ts';
import { SharedLock } from './lock.ts';
import { newHolds, type Say, withSays } from './object-say.ts';
import { observe } from './observe.ts';
import { permission } from './permission.ts';
import { refuseApprovalWhilePaused } from './say.ts';
import { survey } from './survey.ts';
import { type StepHook, Teardown } from './teardown.ts';

const GUARD_MS = 10_000;
const NOBODY: ReadonlySet<string> = new Set();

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

/** One reading of the host and the servers, with what the planner made of it. */
export interface Look extends Plan {
  readonly surveys: readonly Survey[];
  readonly notes: readonly string[];
}

/** Hears what happens. It must return at once: reporting never delays a teardown. */
export interface Listener {
  looked?(look: Look): void;
  removed?(resource: Resource, succeeded: boolean): void;
  /** A pass has ended, with its last look or with an error. */
  passed?(result: Look | Error, durationMs: number): void;
}

type Facts = Pick<Seen, 'surveys' | 'resources' | 'outcomes' | 'busy'> & Pick<Look, 'notes'> & { before: Ledger };

const inStage = (stage: readonly Step[], step: Step): boolean => stage.includes(step);

export class Reconciler {
  /** Rings when the next pass should not wait for the timer. */
  readonly alarm: Alarm;
  readonly #machine: Machine;
  readonly #policy: Policy;
  readonly #listener: Listener;
  readonly #maxGapMs: number;
  readonly #readers: readonly Reader[];
  readonly #collectors: readonly Collector[];
  readonly #store: LedgerStore;
  readonly #lock: SharedLock;
  readonly #teardown: Teardown;
  #lookedAt: number | undefined;

  /** @param intervalMs the longest planned time between two passes */
  constructor(machine: Machine, policy: Policy, intervalMs: number, listener: Listener = {}) {
    this.#machine = machine;
    this.#policy = policy;
    this.#listener = listener;
    this.#maxGapMs = intervalMs * 1.1 + 30_000;
    this.#readers = readersOf(machine.sources);
    this.#collectors = this.#readers.filter(isCollector);
    this.#store = new LedgerStore(machine.ledger);
    this.#lock = new SharedLock(machine.lock);
    this.alarm = new Alarm(machine.clock, () => void this.#storeSays());
    this.#teardown = new Teardown({
      ...machine,
      collectors: this.#collectors,
      lock: this.#lock,
      permission: permission(this.#store, machine.says),
      onRemoval: (resource, succeeded) => listener.removed?.(resource, succeeded),
      onLateOutcome: () => this.alarm.ringWithin(200),
    });
  }

  /** One look that takes no lock and writes nothing. */
  async scan(approve = NOBODY): Promise<Look> {
    const ledger = await this.#store.load();
    return this.#plan(await this.#see(ledger), ledger, approve);
  }

  /** One pass: look, take each due owner as far down the teardown path as it goes without waiting, and look again. */
  async pass(approve = NOBODY, stop?: AbortSignal): Promise<Look> {
    const { clock } = this.#machine;
    const startedAt = clock.monotonic();
    try {
      const look = await this.#lock.during(async () => {
        const first = await this.#look(approve);
        let going = first.work;
        for (const stage of STAGES) {
          const due = going.filter((work) => inStage(stage, work.next));
          if (due.length > 0 && !stop?.aborted) going = await this.#stage(stage, due);
        }
        return first.work.length > 0 ? this.#look() : first;
      });
      this.#listener.passed?.(look, clock.monotonic() - startedAt);
      return look;
    } catch (error) {
      this.#lookedAt = undefined;
      this.#listener.passed?.(error as Error, clock.monotonic() - startedAt);
      throw error;
    }
  }

  /** Safety rule 1: only the look taken here, right before the steps and under their guard, authorises them. */
  async #stage(stage: Stage, expected: readonly Work[]): Promise<readonly Work[]> {
    const guard = this.#collectors.find((collector) => collector.guard && inStage(stage, collector.guard.step))?.guard;
    let release: Release | undefined;
    try {
      if (guard) release = await within(this.#machine.clock, GUARD_MS, 'locking', (signal) => guard.acquire(signal));
    } catch (error) {
      this.#teardown.fail(expected, error);
      return [];
    }
    try {
      const { work } = await this.#look();
      const due = work.filter(({ next }) => inStage(stage, next));
      const through = await this.#teardown.run(stage, due, guard !== undefined);
      return [...work.filter(({ next }) => !inStage(stage, next)), ...through.flatMap((one) => after(stage, one))];
    } finally {
      release?.();
    }
  }

  async #look(approve = NOBODY): Promise<Look> {
    const seen = await this.#see(await this.#store.load());
    const look = await this.#store.update((ledger) => {
      refuseApprovalWhilePaused(ledger, approve);
      return this.#plan(seen, ledger, approve);
    });
    this.#listener.looked?.(look);
    return look;
  }

  /** Safety rule 9: a hold on an object must reach a sweep in another process, which may have the host lock. */
  async #storeSays(): Promise<void> {
    try {
      const says = this.#machine.says?.();
      if (!says?.some(({ hold }) => hold) || newHolds(await this.#store.load(), says).length === 0) return;
      await this.#store.update((ledger) => ({ ledger: withSays(ledger, this.#machine.says?.() ?? says) }));
    } catch {
      // The next pass says what is wrong with the ledger.
    }
  }

  async #see(ledger: Ledger): Promise<Facts> {
    const { sources, clock } = this.#machine;
    const { outcomes, busy } = this.#teardown.drain();
    const host = await observe(this.#readers, clock);
    const surveys = await Promise.all(
      sources.map((source) => survey(source, host, ledger, this.#policy.collect, clock)),
    );
    return { surveys, resources: host.resources, notes: host.notes, outcomes, busy, before: ledger };
  }

  #plan({ before, notes, ...seen }: Facts, ledger: Ledger, approve: ReadonlySet<string>): Look {
    const { clock } = this.#machine;
    const now = clock.monotonic();
    const elapsedMs = this.#elapsed(ledger, now);
    const wall = new Date(clock.wall()).toISOString();
    const says = this.#machine.says?.();
    const next = plan({ ...seen, approve, elapsedMs, wall }, says ? withSays(ledger, says) : ledger, this.#policy);
    // While nothing is being timed the clock stands still, so a healthy node does not rewrite its ledger.
    const { timeMs, tickedAt } = isTiming(next.ledger) ? { timeMs: next.ledger.timeMs, tickedAt: now } : ledger;
    // An owner that was held while the servers were asked may be newer than the reading of the host.
    const held = Object.entries(ledger.owners).filter(
      ([key, { hold }]) => hold && !before.owners[key]?.hold && !next.ledger.owners[key],
    );
    const owners = { ...next.ledger.owners, ...Object.fromEntries(held) };
    return { ...next, ledger: { ...next.ledger, owners, timeMs, tickedAt }, surveys: seen.surveys, notes };
  }

  /** Safety rule 5: only time between two looks of a process that was awake counts, and it counts once. */
  #elapsed(ledger: Ledger, now: number): number {
    const lookedAt = this.#lookedAt ?? now;
    this.#lookedAt = now;
    const elapsedMs = now - Math.max(lookedAt, ledger.tickedAt);
    return elapsedMs > 0 && elapsedMs <= this.#maxGapMs ? elapsedMs : 0;
  }
}

const isTiming = ({ owners, forgotten, collected }: Ledger): boolean =>
  forgotten.length > 0 || collected.length > 0 || Object.values(owners).some(({ wait }) => wait);

/** Guesses where an owner goes next, so that the pass knows which stages are worth a look. */
function after(stage: Stage, work: Work): Work[] {
  const later = STAGES.slice(STAGES.indexOf(stage) + 1).flat();
  const next = later.find((step) => work.resources.some((resource) => resource.step === step));
  return next && work.next !== 'stop' ? [{ ...work, next }] : [];
}
