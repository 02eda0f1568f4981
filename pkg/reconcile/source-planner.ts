import type { Clock } from '../model/clock.ts';
import { isCollector, type Observation } from '../model/collector.ts';
import { type Entry, type Ledger, notableOwners } from '../model/ledger.ts';
import type { ServerAnswer, Source } from '../model/source.ts';
import { plan, type Plan } from '../plan/plan.ts';
import type { PlanInput, Policy } from '../plan/types.ts';

/** One observation and a server's answer, with what the planner made of it. */
export interface PassResult extends Plan {
  /** The latest of each source that has answered or failed. */
  readonly answers: readonly ServerAnswer[];
  readonly notes: readonly string[];
}

/** A new answer from one source. */
export interface Facts extends Pick<PlanInput, 'outcomes' | 'busy' | 'hooks' | 'approve'> {
  readonly source: Source;
  readonly host: Observation;
  readonly serverAnswer: ServerAnswer;
  /** The ledger as it was before the server was asked. */
  readonly before: Ledger;
}

/** Plans each source's owners by themselves, in the one ledger, so that no source waits for another's server. */
export class SourcePlanner {
  readonly #sources: readonly Source[];
  readonly #clock: Clock;
  readonly #policy: Policy;
  readonly #maxGapMs: number;
  readonly #latest = new Map<Source, Pick<Facts, 'source' | 'host' | 'serverAnswer'>>();
  readonly #observedAt = new Map<Source, number>();
  #ownTick: number | undefined;

  constructor(sources: readonly Source[], clock: Clock, policy: Policy, intervalMs: number) {
    this.#sources = sources;
    this.#clock = clock;
    this.#policy = policy;
    this.#maxGapMs = intervalMs * 1.1 + 30_000;
  }

  plan({ source, host, serverAnswer, before, ...input }: Facts, ledger: Ledger): PassResult {
    const now = this.#clock.monotonic();
    const { ledgerMs, sourceMs } = this.#elapsed(source, ledger, now);
    this.#latest.set(source, { source, host, serverAnswer });
    const latest = this.#sources.flatMap((one) => this.#latest.get(one) ?? []);

    // Safety rule 3: vetoes are host-wide, so what the other sources last saw and were promised counts too.
    const claims = latest.flatMap((one) => one.serverAnswer.claims);
    const elsewhere = latest.flatMap((one) =>
      one.source.needs
        .filter((reader) => !source.needs.includes(reader))
        .filter(isCollector)
        .flatMap((reader) => one.host.of(reader)),
    );
    const next = plan(
      {
        ...input,
        answers: [{ ...serverAnswer, claims }],
        resources: [...host.resources, ...elsewhere],
        elapsedMs: sourceMs,
        wall: new Date(this.#clock.wall()).toISOString(),
      },
      { ...ledger, timeMs: ledger.timeMs + ledgerMs - sourceMs },
      this.#policy,
    );

    const planned = { ...next.ledger, owners: this.#owners(source, next.ledger, ledger, before) };
    // While nothing is being timed the clock is stopped, so a healthy node does not rewrite its ledger.
    const ticked = { timeMs: planned.timeMs, tickedAt: tickAfter(ledger.tickedAt, now) };
    const { timeMs, tickedAt } = isTiming(planned, ledger) ? ticked : ledger;
    this.#ownTick = tickedAt;
    const notes = [...new Set(latest.flatMap((one) => one.host.notes))];
    return { ...next, ledger: { ...planned, timeMs, tickedAt }, answers: latest.map((one) => one.serverAnswer), notes };
  }

  /** After a pass that failed, the time up to this source's next observation does not count. */
  interrupt(source: Source): void {
    this.#observedAt.delete(source);
  }

  /** In an order that does not depend on which source was planned last. */
  #owners(source: Source, planned: Ledger, stored: Ledger, before: Ledger): Ledger['owners'] {
    const others = new Set(this.#sources.filter((one) => one !== source).map(({ name }) => name));
    // An owner that was held while the server was asked may be newer than the observation.
    const isNewlyHeld = (key: string, { hold }: Entry): boolean => hold === true && !before.owners[key]?.hold;
    const kept = Object.entries(others.size > 0 ? stored.owners : notableOwners(stored)).filter(
      ([key, entry]) => others.has(entry.owner.source) || (isNewlyHeld(key, entry) && !planned.owners[key]),
    );
    if (others.size === 0 && kept.length === 0) return planned.owners;
    const entries = [...Object.entries(planned.owners), ...kept];
    return Object.fromEntries(
      entries.sort(([, { owner: a }], [, { owner: b }]) => Number(a.source > b.source) - Number(a.source < b.source)),
    );
  }

  /**
   * Safety rule 5: only time between two observations of a process that was awake counts, and it counts once.
   * The ledger's clock runs from the last observation of any source, and an owner's wait from that of its own.
   */
  #elapsed(source: Source, { tickedAt }: Ledger, now: number): { ledgerMs: number; sourceMs: number } {
    if (tickedAt !== this.#ownTick) {
      for (const [one, at] of this.#observedAt) this.#observedAt.set(one, Math.max(at, Math.min(tickedAt, now)));
    }
    const since = (at = now): number => (now - at <= this.#maxGapMs ? now - at : 0);
    const elapsed = {
      ledgerMs: since(Math.max(...this.#observedAt.values())),
      sourceMs: since(this.#observedAt.get(source)),
    };
    this.#observedAt.set(source, now);
    return elapsed;
  }
}

/**
 * A process notices another's write by its tick, so writes in one millisecond get different ticks.
 * A stored tick that is far ahead is from before a reboot.
 */
const tickAfter = (stored: number, now: number): number => (stored >= now && stored < now + 1000 ? stored + 1 : now);

function isTiming({ owners, forgotten, collected }: Ledger, before: Ledger): boolean {
  const isWaiting = ([key, { wait, statuses }]: [string, Entry]): boolean =>
    wait !== undefined && (statuses[0]?.phase !== 'Reported' || wait.seenMs !== before.owners[key]?.wait?.seenMs);
  return forgotten.length > 0 || collected.length > 0 || Object.entries(notableOwners({ owners })).some(isWaiting);
}
