// What the controller keeps of the servers' lists from one pass to the next. It lives as long as a term.
import type { ReadContext, Reader, Removal } from '../../model/collector.ts';
import { NomadApi, type Transport } from '../../source/nomad/api.ts';
import { KeptAllocations, looksWanted, newestAllocations, type Stub } from './allocations.ts';
import { type Identity, identityOf, type IndexWatch, isSameCluster, type Position } from './identity.ts';
import { KeptRecords, type Names, type OfAllocation } from './kept-records.ts';
import type { Sizes } from './sizes.ts';

export interface Listed extends Position {
  /** By ID. */
  readonly listed: ReadonlyMap<string, Stub>;
  readonly formerly: KeptAllocations['formerly'];
  /** When this process last saw the index go back. */
  readonly rewoundAt: number | undefined;
}

export interface Access extends Transport {
  /** Differs when the token does. */
  readonly credentials?: () => string | undefined;
}

/** All that was read from one cluster, with one token, while its index did not go back. */
interface Kept extends Identity {
  readonly credentials: string | undefined;
  readonly index: number;
  /** The ID of the newest allocation. Servers that lost state can reach the same index with other allocations. */
  readonly newest: string | undefined;
  readonly allocations: KeptAllocations;
  readonly records: Map<string, KeptRecords<OfAllocation>>;
}

/**
 * A pass reads the indexes of the lists. After a change it reads the new and the ended allocations, and the records of
 * their jobs. That misses an allocation that ends and is purged between two passes, and a new record under a known name.
 * Those are found by the next round, which reads everything that may have changed, over several passes if need be.
 */
export class Lists {
  readonly #servers: Access;
  readonly #sizes: Sizes;
  readonly #watch: IndexWatch;
  #kept: Kept | undefined;
  #round = 0;
  #roundAtMs = 0;
  /** The allocations that the servers have forgotten, each with the first round that began after that was seen. */
  #forgotten = new Map<string, number>();

  constructor(servers: Access, sizes: Sizes, watch: IndexWatch) {
    this.#servers = servers;
    this.#sizes = sizes;
    this.#watch = watch;
  }

  readonly allocations: Reader<Listed> = {
    name: 'the list of allocations',
    list: async (context) => [await context.once(this.#update)],
  };

  /** Lists one sort of record. */
  async records<R extends OfAllocation>(
    sort: string,
    context: ReadContext,
    listNames: () => Promise<Names<R>>,
  ): Promise<R[]> {
    const { listed, records, endedJobs, round } = await context.once(this.#update);
    const kept = (records.get(sort) ?? new KeptRecords(this.#sizes)) as KeptRecords<R>;
    records.set(sort, kept);
    const isOfInterest = (id: string): boolean => {
      const stub = listed.get(id);
      return !stub || !looksWanted(stub) || endedJobs.has(stub.JobID);
    };
    return kept.list(listNames, { round, isOfInterest, signal: context.signal });
  }

  /** Whether every one of these looks wanted in this observation. */
  async allLookWanted(records: readonly OfAllocation[], context: ReadContext): Promise<boolean> {
    const { listed } = await context.once(this.#update);
    return records.map(({ allocation }) => listed.get(allocation)).every((stub) => stub && looksWanted(stub));
  }

  /** Takes all the allocations for which a lookup has just returned 404. A new one begins a round. */
  noteForgotten(allocations: readonly string[]): void {
    const before = this.#forgotten;
    if (allocations.some((id) => !before.has(id))) this.#round++;
    this.#forgotten = new Map(allocations.map((id) => [id, before.get(id) ?? this.#round]));
  }

  /** Safety rule 6: the servers may have forgotten many more, which the brake cannot count until a round has shown them. */
  requireCounted({ allocation }: OfAllocation, { postpone }: Removal): void {
    const round = this.#forgotten.get(allocation);
    if (round === undefined) return;
    const lists = this.#kept && [this.#kept.allocations, ...this.#kept.records.values()];
    if (!lists?.every((one) => one.hasFinished(round)))
      postpone('the controller is still reading whether the servers have forgotten other allocations too');
  }

  readonly #update = async ({
    signal,
  }: ReadContext): Promise<Listed & Pick<Kept, 'records'> & { endedJobs: Set<string>; round: number }> => {
    const api = new NomadApi(untilAborted(this.#servers), signal);
    const credentials = this.#servers.credentials?.();
    const { index, serverTimeMs, newest, ...identity } = await this.#watch.check(async () => {
      const [cluster, page] = await Promise.all([identityOf(this.#servers, signal), newestAllocations(api, 1)]);
      return { ...cluster, index: page.index, serverTimeMs: page.serverTimeMs, newest: page.value[0]?.ID };
    });
    const last = this.#kept;
    const continues = last && index >= last.index && (index > last.index || newest === last.newest);
    const isValid = continues && isSameCluster(last, identity) && last.credentials === credentials;
    const { allocations, records } = isValid
      ? last
      : { allocations: new KeptAllocations(this.#sizes), records: new Map<string, KeptRecords<OfAllocation>>() };
    this.#kept = { ...identity, credentials, index, newest, allocations, records };
    if (!isValid || !(Math.abs(serverTimeMs - this.#roundAtMs) < this.#sizes.roundMs)) {
      this.#round++;
      this.#roundAtMs = serverTimeMs;
      allocations.age();
    }
    const round = this.#round;
    const endedJobs = await allocations.update(api, index, round);
    const { listed, formerly } = allocations;
    const { rewoundAt } = this.#watch;
    return { ...identity, listed, formerly, index, serverTimeMs, rewoundAt, records, endedJobs, round };
  };
}

/** A reply that comes after its pass's deadline must not change what a later pass has read. */
const untilAborted = (servers: Transport): Transport => ({
  ...servers,
  async get(path, signal) {
    const reply = await servers.get(path, signal);
    signal.throwIfAborted();
    return reply;
  },
});
