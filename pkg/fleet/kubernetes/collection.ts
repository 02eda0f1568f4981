import { type Clock, pause } from '../../model/clock.ts';
import { isRefusal } from '../refused.ts';
import type { Following } from '../watcher.ts';
import type { FleetObject, List, ObjectApi, Selection, Stored } from './api.ts';
import { currentList } from './current-list.ts';

const WATCH_S = 300;
const RETRY_MS = { first: 500, most: 15_000 };
/** A server that stops ends the watches of a whole fleet at one moment. They start again over at least this time. */
const SPREAD_MS = 5000;

/** A selection of objects, kept current by a watch and by our own writes. */
export class Collection<T extends FleetObject> {
  readonly objects = new Map<string, Stored<T>>();
  /** Until the first list, an empty `objects` means nothing. */
  listed = false;
  readonly api: ObjectApi;
  readonly #selection: Selection<T>;

  constructor(api: ObjectApi, selection: Selection<T>) {
    this.api = api;
    this.#selection = selection;
  }

  /** Lists and watches until `stop`, and starts again after any failure. */
  async follow({ clock, changed, stop }: Following): Promise<void> {
    const apply = (object: Stored<T>, isDeleted: boolean): void => {
      if (isDeleted) this.#forget(object);
      else this.keep(object);
      changed();
    };
    let retryMs = RETRY_MS.first;
    while (!stop.aborted) {
      try {
        const { version, items } = await this.#list(clock, stop);
        this.objects.clear();
        for (const item of items) this.keep(item);
        this.listed = true;
        changed();
        for (let from = version; ;) {
          const seconds = Math.round(WATCH_S * (1 + clock.random()));
          const dueAt = clock.monotonic() + seconds * 1000;
          from = await this.api.watch({ ...this.#selection, from, seconds, changed: apply }, stop);
          retryMs = RETRY_MS.first;
          await pause(clock, RETRY_MS.first + (clock.monotonic() < dueAt ? SPREAD_MS * clock.random() : 0));
        }
      } catch (error) {
        if (!isRefusal(error, 'expired')) changed(error);
        await pause(clock, retryMs + Math.max(retryMs, SPREAD_MS) * clock.random());
        retryMs = Math.min(RETRY_MS.most, retryMs * 2);
      }
    }
  }

  async setStatus(object: Stored<T>, status: Stored<T>['status']): Promise<Stored<T>> {
    return this.keep(await this.api.setStatus<T>({ ...object, status }));
  }

  async delete(object: Stored<T>): Promise<void> {
    await this.api.delete(object);
    this.#forget(object);
  }

  /** The watch may bring a version that is older than the answer to our last write. */
  protected keep(object: Stored<T>): Stored<T> {
    const { name, resourceVersion } = object.metadata;
    const isOlder = Number(this.objects.get(name)?.metadata.resourceVersion) > Number(resourceVersion);
    if (!isOlder) this.objects.set(name, object);
    return object;
  }

  /** Only a selection by label makes the server read more than it returns. */
  #list(clock: Clock, stop: AbortSignal): Promise<List<T>> {
    const of = this.#selection;
    const isByLabel = of.kind === 'Leak' && of.node !== undefined;
    return isByLabel ? currentList(this.api, of, clock, stop) : this.api.list(of, stop);
  }

  #forget({ metadata: { name, uid } }: Stored<T>): void {
    if (this.objects.get(name)?.metadata.uid === uid) this.objects.delete(name);
  }
}
