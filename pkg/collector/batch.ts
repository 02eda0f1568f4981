import pLimit from 'p-limit';
import type { Removal, WhileUnused } from '../model/collector.ts';

const AT_ONCE = 8;
/** Starting a command from a large process takes about 10 ms, so more items make four larger batches. */
const BATCH = { least: 50, most: 250, count: 4 };

/** One outcome for each item, a few at a time. Nothing new starts after the deadline. */
export function eachOf<T, R>(all: readonly T[], signal: AbortSignal, work: (item: T) => Promise<R> | R): Promise<R>[] {
  const limit = pLimit(AT_ONCE);
  const start = (item: T): Promise<R> | R => {
    signal.throwIfAborted();
    return work(item);
  };
  return all.map((item) => limit(start, item));
}

/** As `eachOf`, for work that takes many items in one command. */
export function eachBatchOf<T, R>(
  items: readonly T[],
  signal: AbortSignal,
  work: (some: T[]) => Promise<R>,
): Promise<R[]> {
  const size = Math.min(BATCH.most, Math.max(BATCH.least, Math.ceil(items.length / BATCH.count)));
  const starts = Array.from({ length: Math.ceil(items.length / size) }, (_, i) => i * size);
  return Promise.all(eachOf(starts, signal, (start) => work(items.slice(start, start + size))));
}

export const guardOf = ({ signal, whileUnused }: Removal): WhileUnused =>
  whileUnused ?? ((items, _, work) => work(items, signal));
