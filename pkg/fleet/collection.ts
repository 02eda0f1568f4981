import type { Reply } from '../source/http.ts';
import type { KubeClient, KubeRequest } from '../source/kubernetes/client.ts';
import { type Clock, pause } from '../model/clock.ts';
import { API_VERSION, type Leak, type NodeReport } from '../report/objects.ts';

const WATCH_S = 300;
const RETRY_MS = { first: 500, most: 15_000 };

/** An object as the API server has it. Anyone may have edited its status. */
export type Stored<T extends Leak | NodeReport> = Pick<T, 'apiVersion' | 'kind' | 'spec'> & {
  readonly metadata: T['metadata'] & {
    readonly uid: string;
    readonly generation: number;
    readonly resourceVersion: string;
    readonly creationTimestamp: string;
    readonly annotations?: Readonly<Record<string, string>>;
    readonly deletionTimestamp?: string;
  };
  readonly status?: Partial<T['status']>;
};

/** The API server answered, and said no. */
export class Refused extends Error {
  readonly status: number;

  constructor(what: string, { status, body }: Omit<Reply, 'headers'>) {
    const said = /"message":\s*"((?:[^"\\]|\\.)*)"/.exec(body)?.[1]?.replaceAll('\\"', '"') ?? body.trim();
    const remedy = status === 404 && !body.includes('"name"') ? '. Apply the CRDs in deploy/crds/.' : '';
    super(`cannot ${what}: status ${status}: ${said.slice(0, 400)}${remedy}`);
    this.status = status;
  }
}

export const isRefusal = (error: unknown, ...statuses: number[]): boolean =>
  error instanceof Refused && statuses.includes(error.status);

export async function ask<T>(client: KubeClient, what: string, path: string, request?: KubeRequest): Promise<T> {
  const reply = await client.send(path, request);
  if (reply.status >= 300) throw new Refused(what, reply);
  return JSON.parse(reply.body) as T;
}

/**
 * The objects of one kind that match a selector, kept current by a watch and by our own writes.
 * The library's informer is not used: it stops at most errors, and does not tell a failed list from an empty one.
 */
export class Collection<T extends Leak | NodeReport> {
  readonly objects = new Map<string, Stored<T>>();
  /** Until it has been listed, `objects` says nothing. */
  listed = false;
  readonly #client: KubeClient;
  readonly #plural: string;
  readonly #path: string;
  readonly #selector: Readonly<Record<string, string>>;

  constructor(client: KubeClient, plural: 'leaks' | 'nodereports', selector: Record<string, string> = {}) {
    this.#client = client;
    this.#plural = plural;
    this.#path = `/apis/${API_VERSION}/${plural}`;
    this.#selector = selector;
  }

  /** Lists and watches until `stop`, and starts again after any failure. */
  async follow(clock: Clock, changed: () => void, failed: (error: unknown) => void, stop: AbortSignal): Promise<void> {
    let retryMs = RETRY_MS.first;
    while (!stop.aborted) {
      try {
        let version = await this.list(stop);
        changed();
        for (;;) {
          version = await this.#watch(version, Math.round(WATCH_S * (1 + clock.random())), changed, stop);
          retryMs = RETRY_MS.first;
          await pause(clock, RETRY_MS.first);
        }
      } catch (error) {
        if (!isRefusal(error, 410)) failed(error);
        await pause(clock, retryMs * (1 + clock.random()));
        retryMs = Math.min(RETRY_MS.most, retryMs * 2);
      }
    }
  }

  /** A consistent read. Returns its resource version. */
  async list(signal?: AbortSignal): Promise<string> {
    const path = `${this.#path}?${new URLSearchParams(this.#selector).toString()}`;
    type List = { metadata: { resourceVersion: string }; items: Stored<T>[] };
    const { metadata, items } = await ask<List>(this.#client, `list ${this.#plural}`, path, { signal });
    this.objects.clear();
    for (const item of items) this.objects.set(item.metadata.name, item);
    this.listed = true;
    return metadata.resourceVersion;
  }

  /** Returns the resource version at which the server ended the watch. */
  async #watch(from: string, seconds: number, changed: () => void, signal: AbortSignal): Promise<string> {
    const watch = { watch: 'true', allowWatchBookmarks: 'true', timeoutSeconds: String(seconds) };
    const query = new URLSearchParams({ ...this.#selector, ...watch, resourceVersion: from }).toString();
    const request = { signal, timeoutMs: (seconds + 30) * 1000 };
    const { status, lines } = await this.#client.watch(`${this.#path}?${query}`, request);
    const what = `watch ${this.#plural}`;
    let version = from;
    for await (const body of lines) {
      if (status !== 200) throw new Refused(what, { status, body });
      const { type, object } = JSON.parse(body) as { type: string; object: Stored<T> & { code?: number } };
      if (type === 'ERROR') throw new Refused(what, { status: object.code ?? 500, body });
      version = object.metadata.resourceVersion;
      if (type === 'BOOKMARK') continue;
      if (type === 'DELETED') this.#forget(object);
      else this.#keep(object);
      changed();
    }
    if (status !== 200) throw new Refused(what, { status, body: '' });
    return version;
  }

  create(object: Omit<T, 'status'>): Promise<Stored<T>> {
    return this.#write(`create ${object.metadata.name}`, '', { method: 'POST', body: object });
  }

  label(name: string, labels: Readonly<Record<string, string>>): Promise<Stored<T>> {
    return this.#write(`label ${name}`, `/${name}`, { method: 'PATCH', body: { metadata: { labels } } });
  }

  /** Refused with 409 if the object has changed meanwhile. */
  setStatus(object: Stored<T>, status: Partial<T['status']>): Promise<Stored<T>> {
    const { name } = object.metadata;
    return this.#write(`update ${name}`, `/${name}/status`, { method: 'PUT', body: { ...object, status } });
  }

  /** Refused with 409 if the object has changed meanwhile, as by an operator's hold. */
  async delete(object: Stored<T>): Promise<void> {
    const { name, uid, resourceVersion } = object.metadata;
    const body = { preconditions: { uid, resourceVersion } };
    await ask(this.#client, `delete ${name}`, `${this.#path}/${name}`, { method: 'DELETE', body });
    this.#forget(object);
  }

  async #write(what: string, path: string, request: KubeRequest): Promise<Stored<T>> {
    const object = await ask<Stored<T>>(this.#client, what, this.#path + path, request);
    this.#keep(object);
    return object;
  }

  /** The watch may bring a version that is older than the answer to our last write. */
  #keep(object: Stored<T>): void {
    const { name, resourceVersion } = object.metadata;
    if (Number(this.objects.get(name)?.metadata.resourceVersion) > Number(resourceVersion)) return;
    this.objects.set(name, object);
  }

  #forget({ metadata: { name, uid } }: Stored<T>): void {
    if (this.objects.get(name)?.metadata.uid === uid) this.objects.delete(name);
  }
}
