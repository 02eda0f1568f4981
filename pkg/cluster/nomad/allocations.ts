import { z } from 'zod';
import type { NomadApi } from '../../source/nomad/api.ts';
import { list } from '../../source/nomad/schema.ts';
import { unexpected } from '../../source/replies.ts';
import type { Sizes } from './sizes.ts';

const WHAT = 'the allocations';
const PATH = '/v1/allocations?namespace=*&task_states=false';
const MOST_PAGES = 1000;
/** The opposite of `looksWanted`. Nomad's filters cannot compare numbers, so none gives what changed after an index. */
const UNWANTED = `&filter=${encodeURIComponent('DesiredStatus != "run" or ClientStatus == "complete" or ClientStatus == "failed"')}`;

const stubs = list(
  z.object({
    ID: z.string(),
    Name: z.string(),
    Namespace: z.string(),
    JobID: z.string(),
    NodeID: z.string(),
    NodeName: z.string().optional(),
    DesiredStatus: z.string(),
    ClientStatus: z.string(),
    ModifyIndex: z.number(),
  }),
);

export type Stub = z.infer<typeof stubs>[number];

export const looksWanted = ({ DesiredStatus, ClientStatus }: Stub): boolean =>
  DesiredStatus === 'run' && !['complete', 'failed'].includes(ClientStatus);

interface Page {
  readonly value: readonly Stub[];
  /** The index of the last change to any allocation. */
  readonly index: number;
  readonly serverTimeMs: number;
  readonly next?: string;
}

const readPage = (api: NomadApi, query: string): Promise<Page> => api.read(stubs, PATH + query, WHAT, 'read-job');

export const newestAllocations = (api: NomadApi, count: number): Promise<Page> =>
  readPage(api, `&reverse=true&per_page=${count}`);

/**
 * A place in the list, which outlasts a failed request. Nomad before 1.10.2 compares page tokens as text, so it takes
 * index 999 to come after 1000 and goes back to an earlier page. It never skips one. When a token comes twice, the list
 * is read in one reply.
 */
export class Pages {
  readonly #perPage: number;
  readonly #query: string;
  readonly #tokens = new Set<string>();
  #token: string | undefined = '';

  constructor(perPage: number, query = '') {
    this.#perPage = perPage;
    this.#query = query;
  }

  get hasMore(): boolean {
    return this.#token !== undefined;
  }

  async next(api: NomadApi): Promise<readonly Stub[]> {
    const token = this.#token ?? '';
    const isPaged = !this.#tokens.has(token) && this.#tokens.size < MOST_PAGES;
    const paging = isPaged ? `&per_page=${this.#perPage}&next_token=${encodeURIComponent(token)}` : '';
    const { value, next } = await readPage(api, this.#query + paging);
    if (next && !isPaged) throw unexpected(WHAT, 'the pages of the list never end');
    this.#tokens.add(token);
    this.#token = next === '' ? undefined : next;
    return value;
  }
}

/** The cluster's allocations, kept between passes. One that looks wanted here may have ended since. */
export class KeptAllocations {
  /** By ID. */
  readonly listed = new Map<string, Stub>();
  readonly #sizes: Sizes;
  /** Those that have left the list since the last call of `age`, and before it. */
  #gone: [Map<string, Stub>, Map<string, Stub>] = [new Map<string, Stub>(), new Map<string, Stub>()];
  #reading?: { readonly pages: Pages; readonly seen: Set<string>; readonly round: number; readonly index: number };
  /** The last whole reading, by the round and the index at which it began. */
  #whole?: { readonly round: number; readonly index: number };
  #changesAt?: number;
  #index?: number;

  constructor(sizes: Sizes) {
    this.#sizes = sizes;
  }

  /** One that has lately left the list. Its records may be read only after that. */
  readonly formerly = (id: string): Stub | undefined => this.#gone[0].get(id) ?? this.#gone[1].get(id);

  age(): void {
    this.#gone = [new Map<string, Stub>(), this.#gone[0]];
  }

  /** Whether it has all that the servers had when this round began. */
  hasFinished(round: number): boolean {
    return this.#whole !== undefined && (this.#whole.round >= round || this.#whole.index === this.#index);
  }

  /**
   * @param index that of the last change to any allocation
   * @returns the jobs of the allocations that have ended since the last call
   */
  async update(api: NomadApi, index: number, round: number): Promise<Set<string>> {
    const { allocations: few, perPage, pagesAtOnce } = this.#sizes;
    const ended = new Set<string>();
    this.#index = index;
    if (this.#whole?.index === index) {
      this.#whole = { round, index };
      return ended;
    }
    const unwanted = [...this.listed.values()].filter((stub) => !looksWanted(stub));
    const canReadChanges = this.listed.size > few && unwanted.length <= perPage * pagesAtOnce;
    if (!this.hasFinished(round) || !canReadChanges)
      this.#reading ??= { pages: new Pages(perPage), seen: new Set(), round, index };
    await this.#readOn(api, ended);
    if (this.#whole?.index !== index && this.#changesAt !== index) {
      await this.#readNew(api, ended);
      if (unwanted.length <= perPage * pagesAtOnce) await this.#readUnwanted(api, ended);
      this.#changesAt = index;
    }
    return ended;
  }

  #keep(page: readonly Stub[], ended: Set<string>): void {
    for (const stub of page) {
      const known = this.listed.get(stub.ID);
      if (!looksWanted(stub) && (!known || looksWanted(known))) ended.add(stub.JobID);
      this.listed.set(stub.ID, stub);
      this.#reading?.seen.add(stub.ID);
    }
  }

  /** Nothing can be judged before the first reading has ended, so only the pass's deadline interrupts that one. */
  async #readOn(api: NomadApi, ended: Set<string>): Promise<void> {
    if (!this.#reading) return;
    const { pages, seen, round, index } = this.#reading;
    const most = this.#whole ? this.#sizes.pagesAtOnce : Infinity;
    for (let n = 0; n < most && pages.hasMore; n++) this.#keep(await pages.next(api), ended);
    if (pages.hasMore) return;
    for (const [id, stub] of this.listed) if (!seen.has(id)) this.#drop(stub);
    [this.#whole, this.#reading] = [{ round, index }, undefined];
  }

  /** What does not fit is left to the next round. Until then, it is looked up by its ID. */
  async #readNew(api: NomadApi, ended: Set<string>): Promise<void> {
    for (const count of [this.#sizes.newest, this.#sizes.perPage]) {
      const { value, next } = await newestAllocations(api, count);
      const isAll = !next || this.listed.has(value.at(-1)?.ID ?? '');
      this.#keep(value, ended);
      if (isAll) return;
    }
  }

  async #readUnwanted(api: NomadApi, ended: Set<string>): Promise<void> {
    const [pages, seen] = [new Pages(this.#sizes.perPage, UNWANTED), new Set<string>()];
    while (pages.hasMore) {
      const page = await pages.next(api);
      this.#keep(page, ended);
      for (const { ID } of page) seen.add(ID);
    }
    for (const [id, stub] of this.listed) if (!looksWanted(stub) && !seen.has(id)) this.#drop(stub);
  }

  #drop(stub: Stub): void {
    this.listed.delete(stub.ID);
    this.#gone[0].set(stub.ID, stub);
  }
}
