// A blocking query for this node's allocations. Any server may answer it, so its answers are never used in a verdict.
import { pause } from '../../model/clock.ts';
import type { Watching } from '../../model/source.ts';
import { type NodeList, NomadApi, type Transport } from './api.ts';
import { isWanted } from './record.ts';

/** When the query ends without a change, the server sends the whole list. It cuts any longer wait to this. */
const WAIT_S = 300;
/** Each answer is the whole list, so the pause after each change is longer, until the next pass. */
const PAUSE_MS = { first: 1000, factor: 5 };
const QUICK_MS = 1000;
/** An empty list is answered at once when another node has changed. A proxy that drops the index always answers at once. */
const MOST_QUICK_ANSWERS = 3;
/** Allocations that end together cost one pass, which Docker's events for them share. */
const WAKE_DELAY_MS = 1500;

const versionOf = ({ records }: NodeList): string =>
  records
    .map(({ ID, ModifyIndex }) => `${ID}@${ModifyIndex}`)
    .sort()
    .join();

const wantedIn = ({ records }: NodeList): Set<string> => new Set(records.filter(isWanted).map(({ ID }) => ID));
const hasMore = (these: Set<string>, those: Set<string>): boolean => [...these].some((id) => !those.has(id));

interface Query {
  readonly nodeId: string;
  readonly version: string;
  readonly ended: AbortController;
  /** It has waited without a break since the leader gave this version, and has shown no other. */
  isUnchanged: boolean;
}

/** Wakes the loop when the node's allocations change, and tells a pass whether they have. */
export class NodeWatch {
  readonly #transport: Transport;
  readonly #watching: Watching;
  #query: Query | undefined;
  #hasLeak = false;

  constructor(transport: Transport, watching: Watching) {
    this.#transport = transport;
    this.#watching = watching;
    watching.stop.addEventListener('abort', () => this.#query?.ended.abort(), { once: true });
  }

  /** Whether no server has reported a change since the last call of `follow`. */
  isUnchanged(): boolean {
    return this.#query?.isUnchanged === true;
  }

  /**
   * Waits for changes to the leader's list. After a failure, nothing is asked until the next call.
   * @param hasLeak a new allocation may need the port of a leak, so it wakes the loop too
   */
  follow(nodeId: string, list: NodeList, hasLeak: boolean): void {
    this.#hasLeak = hasLeak;
    const version = versionOf(list);
    if (this.#query?.isUnchanged && this.#query.nodeId === nodeId && this.#query.version === version) return;
    this.#query?.ended.abort();
    if (this.#watching.stop.aborted) return;
    const query: Query = { nodeId, version, ended: new AbortController(), isUnchanged: true };
    this.#query = query;
    const end = (): boolean => (query.isUnchanged = false);
    this.#repeat(query, list).then(end, end);
  }

  async #repeat(query: Query, first: NodeList): Promise<void> {
    const { clock } = this.#watching;
    const { signal } = query.ended;
    const api = new NomadApi(this.#transport, signal);
    let [last, quickAnswers, pauseMs] = [first, 0, PAUSE_MS.first];
    while (!signal.aborted && quickAnswers < MOST_QUICK_ANSWERS) {
      const askedAt = clock.monotonic();
      const next = await api.changedAllocationsOn(query.nodeId, last.index, WAIT_S);
      if (versionOf(next) === versionOf(last)) {
        quickAnswers = clock.monotonic() - askedAt < QUICK_MS ? quickAnswers + 1 : 0;
      } else {
        query.isUnchanged = false;
        this.#wakeFor(wantedIn(last), wantedIn(next));
        await pause(clock, pauseMs, signal);
        pauseMs *= PAUSE_MS.factor;
      }
      last = next;
    }
  }

  #wakeFor(before: Set<string>, now: Set<string>): void {
    if (this.#hasLeak && hasMore(now, before)) this.#watching.wake(0);
    else if (hasMore(before, now)) this.#watching.wake(WAKE_DELAY_MS);
  }
}
