import pLimit from 'p-limit';
import type { Removal, WhileUnused } from '../model/collector.ts';

const AT_ONCE = 8;
const BATCH = 50;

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
  const starts = Array.from({ length: Math.ceil(items.length / BATCH) }, (_, i) => i * BATCH);
  return Promise.all(eachOf(starts, signal, (start) => work(items.slice(start, start + BATCH))));
}

export const guardOf = ({ signal, whileUnused }: Removal): WhileUnused =>
  whileUnused ?? ((items, _, work) => work(items, signal));
