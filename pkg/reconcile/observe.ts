import { type Clock, deadline } from '../model/clock.ts';
import { isCollector, type Observation, type Reader, type Snapshot } from '../model/collector.ts';
import type { Resource } from '../model/resource.ts';
import { type Cause, causeOf } from '../model/verdict.ts';

const OBSERVE_MS = 20_000;

export interface Observed extends Snapshot {
  readonly resources: readonly Resource[];
  readonly failures: ReadonlyMap<Reader, Cause>;
  readonly notes: readonly string[];
}

/** Reads the host once. A reader that fails or hangs is recorded, and hides nothing that the others saw. */
export async function observe(readers: readonly Reader[], clock: Clock, limitMs = OBSERVE_MS): Promise<Observed> {
  const limit = deadline(clock, limitMs);
  const shared = new Map<unknown, unknown>();
  const notes: string[] = [];
  const observation: Observation = {
    signal: limit.signal,
    note: (text) => notes.push(text),
    once<T>(read: (observation: Observation) => T): T {
      if (!shared.has(read)) shared.set(read, read(observation));
      return shared.get(read) as T;
    },
  };

  const listings = new Map<Reader, readonly unknown[]>();
  const failures = new Map<Reader, Cause>();
  await Promise.all(
    readers.map(async (reader) => {
      try {
        listings.set(reader, await limit.race('the listing', reader.list(observation)));
      } catch (error) {
        const { reason, message } = causeOf(error, 'HostUnreadable');
        failures.set(reader, { reason, message: `cannot read ${reader.name}: ${message}` });
      }
    }),
  );
  limit.cancel();

  const of = <T>(reader: Reader<T>): readonly T[] => (listings.get(reader) ?? []) as readonly T[];
  return { of, resources: readers.filter(isCollector).flatMap(of), failures, notes };
}
