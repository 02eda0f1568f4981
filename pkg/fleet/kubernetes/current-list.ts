// Before etcd 3.4.31 and 3.5.13, or Kubernetes 1.31, a consistent list of one node's leaks reads every Leak from etcd.
// When a fleet starts, that work grows with the square of its size. The API server's cache costs little, but may be behind.
import { type Clock, pause } from '../../model/clock.ts';
import { GROUP } from '../../report/api-group.ts';
import { Refused } from '../refused.ts';
import type { FleetObject, List, ObjectApi, Selection, Stored } from './api.ts';

/** Up to this many objects, a consistent list costs no more than the requests that would avoid it. */
const FEW = 30;
/** Before each read of the cache. */
const WAITS_MS = [0, 300, 100, 600, 1000];
/** While a fleet starts, another agent's write has usually moved the cache on before this read. */
const WRITE_BEFORE = 2;

/** The cache learns of a newer version only when an object of its kind changes. */
async function moveCacheOn(
  api: ObjectApi,
  own: Stored<FleetObject>,
  version: string,
  stop: AbortSignal,
): Promise<void> {
  try {
    await api.annotate({ kind: own.kind, name: own.metadata.name, annotations: { [`${GROUP}/read`]: version } }, stop);
  } catch (error) {
    if (!(error instanceof Refused)) throw error;
  }
}

/**
 * Lists an agent's own objects, with every change that was made before this call.
 * Safety rule 9: the cache is believed only when it has reached the version that the store had at the start.
 */
export async function currentList<T extends FleetObject>(
  api: ObjectApi,
  of: Selection<T>,
  clock: Clock,
  stop: AbortSignal,
): Promise<List<T>> {
  const { count, version } = await api.count(of.kind, stop);
  let own: Stored<T> | undefined;
  for (const [n, waitMs] of count > FEW ? WAITS_MS.entries() : []) {
    if (own && n === WRITE_BEFORE) await moveCacheOn(api, own, version, stop);
    await pause(clock, waitMs, stop);
    const cached = await api.listCached(of, stop);
    if (Number(cached.version) >= Number(version)) return cached;
    own = cached.items[0];
  }
  return api.list(of, stop);
}
