import { type Clock, deadline } from '../model/clock.ts';
import { isCollector, type Observation, type ReadContext, type Reader } from '../model/collector.ts';
import type { Blindness } from '../model/reason.ts';
import { causeOf } from '../model/verdict.ts';

const OBSERVE_MS = 20_000;

export interface ObserveOptions extends Pick<ReadContext, 'recheck' | 'leaving'> {
  readonly limitMs?: number;
  /** Results for `once` that were read a moment ago. Never for an observation that a step follows. */
  readonly justRead?: ReadonlyMap<unknown, unknown>;
}

/** Reads the host once. A reader that fails or hangs is recorded, and hides nothing that the others saw. */
export const observe = (readers: readonly Reader[], clock: Clock, options?: ObserveOptions): Promise<Observation> =>
  sharedObservation(clock, options)(readers);

/** As `observe`, for sources that begin together. Each reader lists once, and each source waits only for its own. */
export function sharedObservation(
  clock: Clock,
  { limitMs = OBSERVE_MS, recheck, leaving, justRead }: ObserveOptions = {},
): (readers: readonly Reader[], ownLimitMs?: number) => Promise<Observation> {
  const shared = new Map(justRead);
  const notes: string[] = [];
  const listings = new Map<Reader, readonly unknown[]>();
  const failures = new Map<Reader, Blindness>();
  const started = new Map<Reader, Promise<void>>();

  return async (readers, ownLimitMs = limitMs) => {
    const limit = deadline(clock, ownLimitMs);
    const context: ReadContext = {
      signal: limit.signal,
      recheck,
      leaving,
      note: (text) => notes.push(text),
      once<T>(read: (context: ReadContext) => T): T {
        if (!shared.has(read)) shared.set(read, read(context));
        return shared.get(read) as T;
      },
    };
    const list = async (reader: Reader): Promise<void> => {
      try {
        listings.set(reader, await limit.race('the listing', Promise.resolve(reader.list(context))));
      } catch (error) {
        const { reason, message } = causeOf(error, 'HostUnreadable');
        failures.set(reader, { reason, message: `cannot read ${reader.name}: ${message}` });
      }
    };
    for (const reader of readers) if (!started.has(reader)) started.set(reader, list(reader));
    await Promise.all(readers.flatMap((reader) => started.get(reader) ?? []));
    limit.cancel();

    const of = <T>(reader: Reader<T>): readonly T[] => (listings.get(reader) ?? []) as readonly T[];
    return { of, resources: [...new Set(readers)].filter(isCollector).flatMap(of), failures, notes };
  };
}
