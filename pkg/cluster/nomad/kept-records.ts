import { eachOf } from '../../collector/batch.ts';
import type { Sizes } from './sizes.ts';

export interface OfAllocation {
  readonly allocation: string;
}

/** What a server says of all names at once. */
export interface Names<R> {
  /** The index of the last change to any of the records. Without one, nothing is kept. */
  readonly index: number | undefined;
  /** How to read each name's records. */
  readonly readers: ReadonlyMap<string, () => Promise<readonly R[]>>;
}

export interface Occasion {
  readonly round: number;
  readonly signal: AbortSignal;
  /** Whether a name with a record of this allocation must be up to date. */
  readonly isOfInterest: (allocation: string) => boolean;
}

interface Group<R> {
  readonly records: readonly R[];
  /** The index before it was read, and the last round in which it was up to date. */
  readonly index: number | undefined;
  round: number;
}

/** Records that take a request for each name, kept between passes. What a failed pass has read is kept too. */
export class KeptRecords<R extends OfAllocation> {
  readonly #sizes: Sizes;
  readonly #groups = new Map<string, Group<R>>();
  #index = 0;
  /** Those that the last listing gave as they were at an earlier index. */
  #outdated: readonly Group<R>[] = [];

  constructor(sizes: Sizes) {
    this.#sizes = sizes;
  }

  /** Whether the last listing had all that the servers had when this round began. */
  hasFinished(round: number): boolean {
    return this.#outdated.every((group) => group.round >= round);
  }

  async list(listNames: () => Promise<Names<R>>, occasion: Occasion): Promise<R[]> {
    const { round, signal } = occasion;
    // A listing that fails gives no records, so nothing waits for it.
    this.#outdated = [];
    const { index, readers } = await listNames();
    if (index === undefined || index < this.#index) this.#groups.clear();
    this.#index = index ?? 0;
    for (const [name, group] of this.#groups) {
      if (!readers.has(name)) this.#groups.delete(name);
      else if (group.index === index) group.round = round;
    }
    const due = this.#due([...readers.keys()], index, occasion);
    await Promise.all(
      eachOf(due, signal, async (name) => {
        const records = (await readers.get(name)?.()) ?? [];
        signal.throwIfAborted();
        this.#groups.set(name, { records, index, round });
      }),
    );
    const groups = [...readers.keys()].flatMap((name) => this.#groups.get(name) ?? []);
    this.#outdated = groups.filter((group) => group.index !== index);
    return groups.flatMap(({ records }) => records);
  }

  /** Safety rule 1: a record that is not up to date is given only for an allocation that looks wanted. */
  #due(names: readonly string[], index: number | undefined, { round, isOfInterest }: Occasion): string[] {
    const outdated = [...this.#groups].filter(([, group]) => group.index !== index);
    const isSmall = names.length <= this.#sizes.names;
    const urgent = outdated.filter(([, { records }]) => isSmall || records.some((one) => isOfInterest(one.allocation)));
    const inRound = outdated
      .filter(([, group]) => group.round < round)
      .sort(([, a], [, b]) => a.round - b.round)
      .slice(0, this.#sizes.namesAtOnce);
    const unread = names.filter((name) => !this.#groups.has(name));
    return [...new Set([...unread, ...[...urgent, ...inRound].map(([name]) => name)])];
  }
}
