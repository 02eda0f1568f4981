import type { Reply } from '../../pkg/source/http.ts';
import type { KubeClient, KubeRequest } from '../../pkg/source/kubernetes/client.ts';
import { json } from './scheduler.ts';

// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type ApiObject = Record<string, any>;

const refusal = (code: number) =>
  json(code, { kind: 'Status', message: `refused with ${code}`, details: { name: '' } });

/** allocgc selects only by node. */
function selectorOf(path: string): (object: ApiObject) => boolean {
  const node = /Selector=[^&]*%3D([^&]*)/.exec(path)?.[1];
  return ({ spec }) => node === undefined || spec.node === node;
}

/** The part of a Kubernetes API server that allocgc's own objects need: versions, generations, conflicts, watches. */
export class ApiServer {
  /** By "plural/name". */
  readonly objects = new Map<string, ApiObject>();
  writes = 0;
  onWrite?: (object: ApiObject) => void;
  readonly #log: { plural: string; type: string; object: ApiObject }[] = [];
  readonly #watchers = new Set<() => void>();

  all(plural: string): ApiObject[] {
    return [...this.objects].filter(([key]) => key.startsWith(`${plural}/`)).map(([, object]) => object);
  }

  /** An operator's patch. */
  say(plural: string, { metadata: { name } }: ApiObject, spec: ApiObject): void {
    const object = this.objects.get(`${plural}/${name}`)!;
    if (Object.entries(spec).every(([key, value]) => object.spec[key] === value)) return;
    const metadata = { ...object.metadata, generation: object.metadata.generation + 1 };
    this.#store(plural, { ...object, metadata, spec: { ...object.spec, ...spec } });
  }

  delete(plural: string, object: ApiObject): void {
    this.#store(plural, object, 'DELETED');
  }

  /** @param reach resolves when a request may go on, and rejects when it is lost */
  client(reach: () => Promise<void>): KubeClient {
    return {
      namespace: 'allocgc',
      send: async (path, request) => {
        await reach();
        request?.signal?.throwIfAborted();
        return this.#reply(path, request);
      },
      watch: async (path) => (await reach(), { status: 200, lines: this.#lines(path, reach) }),
    };
  }

  async *#lines(path: string, reach: () => Promise<void>): AsyncGenerator<string> {
    for (let at = Number(/resourceVersion=(\d+)/.exec(path)![1]); ; at++) {
      if (at === this.#log.length) await new Promise<void>((wake) => this.#watchers.add(wake));
      await reach();
      const { plural, type, object } = this.#log[at];
      if (path.includes(`/${plural}?`) && selectorOf(path)(object)) yield JSON.stringify({ type, object });
    }
  }

  #reply(path: string, { method = 'GET', body }: KubeRequest = {}): Reply {
    const [, plural, name, sub] = /\/(leaks|nodereports|leases|events|nodes)(?:\/([^/?]+))?(\/status)?/.exec(path)!;
    const sent: ApiObject = JSON.parse(JSON.stringify(body ?? {}));
    const object = this.objects.get(`${plural}/${name ?? sent.metadata?.name}`);
    if (method === 'GET' && !name) {
      return json(200, {
        metadata: { resourceVersion: String(this.#log.length) },
        items: this.all(plural).filter(selectorOf(path)),
      });
    }
    if (method !== 'GET') this.writes++;
    if (method === 'POST') {
      const metadata = { ...sent.metadata, uid: `uid-${this.#log.length}`, generation: 1 };
      return object ? refusal(409) : this.#store(plural, { ...sent, metadata });
    }
    if (method === 'DELETE' && !name) {
      const node = decodeURIComponent(path).split('=').at(-1);
      for (const one of this.all(plural)) if (one.spec.node === node) this.delete(plural, one);
      return json(200, {});
    }
    if (!object) return refusal(404);
    if (method === 'GET') return json(200, object);
    const expected = (sent.preconditions ?? sent.metadata).resourceVersion;
    if (expected && expected !== object.metadata.resourceVersion) return refusal(409);
    if (method === 'DELETE') return this.#store(plural, object, 'DELETED');
    if (method === 'PATCH')
      return this.#store(plural, { ...object, metadata: { ...object.metadata, ...sent.metadata } });
    return this.#store(plural, sub ? { ...object, status: sent.status } : sent);
  }

  #store(plural: string, changed: ApiObject, type = 'MODIFIED'): Reply {
    const object = { ...changed, metadata: { ...changed.metadata, resourceVersion: String(this.#log.length + 1) } };
    const key = `${plural}/${object.metadata.name}`;
    if (type === 'DELETED') this.objects.delete(key);
    else this.objects.set(key, object);
    this.#log.push({ plural, type, object });
    for (const wake of this.#watchers) wake();
    this.#watchers.clear();
    this.onWrite?.(object);
    return json(200, object);
  }
}
