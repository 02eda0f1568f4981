import { type Clock, pause } from '../model/clock.ts';
import { type FleetObject, isRefusal, type Selection, type Store, type Stored } from './store.ts';

const WATCH_S = 300;
const RETRY_MS = { first: 500, most: 15_000 };

/** A selection of objects, kept current by a watch and by our own writes. */
export class Collection<T extends FleetObject> {
  readonly objects = new Map<string, Stored<T>>();
  /** Until the first list, an empty `objects` means nothing. */
  listed = false;
  readonly store: Store;
  readonly #selection: Selection<T>;

  constructor(store: Store, selection: Selection<T>) {
    this.store = store;
    this.#selection = selection;
  }

  /** Lists and watches until `stop`, and starts again after any failure. */
  async follow(clock: Clock, changed: () => void, failed: (error: unknown) => void, stop: AbortSignal): Promise<void> {
    const apply = (object: Stored<T>, isDeleted: boolean): void => {
      if (isDeleted) this.#forget(object);
      else this.keep(object);
      changed();
    };
    let retryMs = RETRY_MS.first;
    while (!stop.aborted) {
      try {
        const { version, items } = await this.store.list(this.#selection, stop);
        this.objects.clear();
        for (const item of items) this.keep(item);
        this.listed = true;
        changed();
        for (let from = version; ;) {
          const seconds = Math.round(WATCH_S * (1 + clock.random()));
          from = await this.store.watch({ ...this.#selection, from, seconds, changed: apply }, stop);
          retryMs = RETRY_MS.first;
          await pause(clock, RETRY_MS.first);
        }
      } catch (error) {
        if (!isRefusal(error, 'expired')) failed(error);
        await pause(clock, retryMs * (1 + clock.random()));
        retryMs = Math.min(RETRY_MS.most, retryMs * 2);
      }
    }
  }

  async setStatus(object: Stored<T>, status: Partial<T['status']>): Promise<Stored<T>> {
    return this.keep(await this.store.setStatus<T>({ ...object, status }));
  }

  async delete(object: Stored<T>): Promise<void> {
    await this.store.delete(object);
    this.#forget(object);
  }

  /** The watch may bring a version that is older than the answer to our last write. */
  protected keep(object: Stored<T>): Stored<T> {
    const { name, resourceVersion } = object.metadata;
    const isOlder = Number(this.objects.get(name)?.metadata.resourceVersion) > Number(resourceVersion);
    if (!isOlder) this.objects.set(name, object);
    return object;
  }

  #forget({ metadata: { name, uid } }: Stored<T>): void {
    if (this.objects.get(name)?.metadata.uid === uid) this.objects.delete(name);
  }
}
