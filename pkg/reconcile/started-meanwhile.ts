import type { Clock } from '../model/clock.ts';
import { type Collector, isCollector, type Observation } from '../model/collector.ts';
import type { Ledger } from '../model/ledger.ts';
import { isRunning, ownerKey } from '../model/owner.ts';
import type { Source } from '../model/source.ts';
import { memosOf } from './ask-server.ts';
import { observe } from './observe.ts';

const listsTasks = ({ kinds }: Collector): boolean => kinds.includes('container') || kinds.includes('process');

/**
 * The host is read before the server, so a slow answer leaves that reading old. This lists the tasks again, and returns
 * the keys of the owners that have begun to run since. It throws if a listing fails.
 */
export async function startedMeanwhile(
  source: Source,
  earlier: Observation,
  ledger: Ledger,
  clock: Clock,
): Promise<Set<string>> {
  const runtimes = source.needs.filter(isCollector).filter((one) => listsTasks(one) && !earlier.failures.has(one));
  if (runtimes.length === 0) return new Set();
  const tasks = await observe(runtimes, clock, { limitMs: source.observeMs });
  for (const { message } of tasks.failures.values()) throw new Error(message);
  const isListedAgain = new Set<unknown>(runtimes);
  const now: Observation = { ...earlier, of: (reader) => (isListedAgain.has(reader) ? tasks : earlier).of(reader) };

  const memos = memosOf(source, ledger);
  const runningIn = (host: Observation): string[] =>
    source.attribute(host, memos).flatMap((onHost) => (isRunning(onHost) ? ownerKey(onHost.owner) : []));
  const ran = new Set(runningIn(earlier));
  return new Set(runningIn(now).filter((key) => !ran.has(key)));
}
