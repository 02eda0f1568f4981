import { isDeepStrictEqual } from 'node:util';
import type { AgentPod, ObjectApi } from '../../pkg/fleet/kubernetes/api.ts';
import { kubernetesStore } from '../../pkg/fleet/kubernetes/store.ts';
import { type Refusal, Refused } from '../../pkg/fleet/refused.ts';
import type { Store } from '../../pkg/fleet/store.ts';
import { EPOCH } from './servers.ts';

// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type ApiObject = Record<string, any>;

const PLURALS: Record<string, string> = { Leak: 'leaks', NodeReport: 'nodereports', FleetControl: 'fleetcontrols' };

function refuse(refusal: Refusal): never {
  throw new Refused(refusal, `refused: ${refusal}`);
}

export const isWrite = (call: string) =>
  !['list', 'listCached', 'count', 'watch', 'hasNode', 'listAgentPods', 'whoAmI', 'readLease'].includes(call);

const copy = (object: ApiObject): ApiObject => JSON.parse(JSON.stringify(object));

/** A stored object is shared with every client, since copying it for each would take long. So none may change it. */
function frozen<T>(value: T): T {
  if (value instanceof Object && !Object.isFrozen(value)) Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

const isSelected = ({ kind, node }: ApiObject, object: ApiObject) =>
  object.kind === kind && (node === undefined || (kind === 'Leak' ? object.spec.node : object.metadata.name) === node);

/** Moves each field that a patch changes to its writer. A field that is written as it was keeps its writer. */
function withWriter(
  { metadata, spec: before }: ApiObject,
  spec: ApiObject,
  manager: string,
  time: string,
): ApiObject[] {
  const changed = Object.keys(spec).filter((key) => !isDeepStrictEqual(before[key], spec[key]));
  const fieldsOf = (value: unknown): ApiObject =>
    Object.fromEntries(
      Object.entries(typeof value === 'object' ? value! : {}).map(([key, inner]) => [`f:${key}`, fieldsOf(inner)]),
    );
  const entries: ApiObject[] = copy({ all: metadata.managedFields ?? [] }).all;
  for (const { fieldsV1 } of entries) for (const key of changed) delete fieldsV1['f:spec'][`f:${key}`];
  const kept = entries.find((entry) => entry.manager === manager)?.fieldsV1['f:spec'];
  const own = { ...kept, ...fieldsOf(Object.fromEntries(changed.map((key) => [key, spec[key]]))) };
  return [...entries.filter((entry) => entry.manager !== manager), { manager, time, fieldsV1: { 'f:spec': own } }];
}

/** An API server in memory: versions, generations, the writers of a spec, conflicts and watches. */
export class ApiServer {
  /** By "plural/name". */
  readonly objects = new Map<string, ApiObject>();
  writes = 0;
  agentPods: AgentPod[] = [];
  hasNode: (name: string) => boolean = () => false;
  onWrite?: (object: ApiObject) => void;
  /** The cache for lists has no change after this version. */
  cacheStopsAt = Infinity;
  readonly #log: { type: string; object: ApiObject }[] = [];
  readonly #watchers = new Set<() => void>();
  readonly #nowMs: () => number;

  constructor(nowMs = () => 0) {
    this.#nowMs = nowMs;
  }

  all(plural: string): ApiObject[] {
    return [...this.objects].filter(([key]) => key.startsWith(`${plural}/`)).map(([, object]) => object);
  }

  /** An operator's patch. */
  say(plural: string, { metadata: { name } }: ApiObject, spec: ApiObject, manager = 'kubectl-patch'): void {
    const object = this.objects.get(`${plural}/${name}`)!;
    if (Object.entries(spec).every(([key, value]) => object.spec[key] === value)) return;
    const time = new Date(EPOCH + this.#nowMs()).toISOString().replace(/\.\d+/, '');
    const managedFields = withWriter(object, spec, manager, time);
    const metadata = { ...object.metadata, generation: object.metadata.generation + 1, managedFields };
    this.#store(plural, { ...object, metadata, spec: { ...object.spec, ...spec } });
  }

  delete(plural: string, object: ApiObject): void {
    this.#store(plural, object, 'DELETED');
  }

  store(reach: () => Promise<void>): Store {
    return kubernetesStore(this.client(reach));
  }

  /** @param reach resolves when a call may go on, and rejects when it is lost */
  client(reach: () => Promise<void>): ObjectApi {
    const calls = Object.entries(this.#calls).map(([name, call]) => [
      name,
      async (request: never, signal?: AbortSignal) => {
        await reach();
        signal?.throwIfAborted();
        if (isWrite(name)) this.writes++;
        return call(copy({ request }).request);
      },
    ]);
    return { ...Object.fromEntries(calls), watch: (watch: ApiObject) => this.#watch(watch, reach) };
  }

  readonly #calls: Record<Exclude<keyof ObjectApi, 'watch'>, (request: ApiObject & string) => unknown> = {
    list: (of) => ({
      version: String(this.#log.length),
      items: this.all(PLURALS[of.kind]).filter((object) => isSelected(of, object)),
    }),
    // As with an old etcd, the cache's version is that of the last change of its own kind.
    listCached: (of) => {
      const changes = this.#log.slice(0, this.cacheStopsAt).filter(({ object }) => object.kind === of.kind);
      const last = [...new Map(changes.map((change) => [change.object.metadata.name, change])).values()];
      return {
        version: changes.at(-1)?.object.metadata.resourceVersion ?? '0',
        items: last.filter(({ type, object }) => type !== 'DELETED' && isSelected(of, object)).map((one) => one.object),
      };
    },
    count: (kind) => ({ version: String(this.#log.length), count: this.all(PLURALS[kind]).length }),
    annotate: ({ kind, name, annotations: added }) => {
      const object = this.#current(PLURALS[kind], { name });
      const annotations = { ...object.metadata.annotations, ...added };
      return this.#store(PLURALS[kind], { ...object, metadata: { ...object.metadata, annotations } });
    },
    create: (object) => this.#create(PLURALS[object.kind], object),
    label: ({ kind, metadata: { name, labels } }) => {
      const object = this.#current(PLURALS[kind], { name });
      return this.#store(PLURALS[kind], { ...object, metadata: { ...object.metadata, labels } });
    },
    edit: ({ kind, name, resourceVersion, spec, manager }) => {
      const object = this.#current(PLURALS[kind], { name, resourceVersion });
      this.say(PLURALS[kind], object, JSON.parse(JSON.stringify(spec, (_, value) => value ?? undefined)), manager);
      return this.#current(PLURALS[kind], { name });
    },
    whoAmI: () => undefined,
    setStatus: ({ kind, metadata, status }) =>
      this.#store(PLURALS[kind], { ...this.#current(PLURALS[kind], metadata), status }),
    delete: ({ kind, metadata }) => this.delete(PLURALS[kind], this.#current(PLURALS[kind], metadata)),
    deleteLeaksOf: (node) => {
      for (const leak of this.all('leaks')) if (leak.spec.node === node) this.delete('leaks', leak);
    },
    recordEvent: ({ name, reason, type, about, message }) =>
      this.#create('events', { metadata: { name }, reason, type, about, message }),
    listAgentPods: () => this.agentPods,
    hasNode: (name) => this.hasNode(name),
    readLease: (name) => this.objects.get(`leases/${name}`),
    writeLease: (lease) => {
      if (lease.metadata.resourceVersion === undefined) return this.#create('leases', lease);
      this.#current('leases', lease.metadata);
      return this.#store('leases', lease);
    },
  };

  async #watch(watch: ApiObject, reach: () => Promise<void>): Promise<never> {
    await reach();
    for (let at = Number(watch.from); ; at++) {
      if (at === this.#log.length) await new Promise<void>((wake) => this.#watchers.add(wake));
      await reach();
      const { type, object } = this.#log[at];
      if (isSelected(watch, object)) watch.changed(object, type === 'DELETED');
    }
  }

  #create(plural: string, object: ApiObject): ApiObject {
    if (this.objects.has(`${plural}/${object.metadata.name}`)) refuse('conflict');
    const metadata = { ...object.metadata, uid: `uid-${this.#log.length}`, generation: 1 };
    return this.#store(plural, { ...object, metadata });
  }

  #current(plural: string, { name, resourceVersion }: ApiObject): ApiObject {
    const object = this.objects.get(`${plural}/${name}`) ?? refuse('not-found');
    return resourceVersion && resourceVersion !== object.metadata.resourceVersion ? refuse('conflict') : object;
  }

  #store(plural: string, changed: ApiObject, type = 'MODIFIED'): ApiObject {
    const resourceVersion = String(this.#log.length + 1);
    const object = frozen({ ...changed, metadata: { ...changed.metadata, resourceVersion } });
    const key = `${plural}/${object.metadata.name}`;
    if (type === 'DELETED') this.objects.delete(key);
    else this.objects.set(key, object);
    this.#log.push({ type, object });
    for (const wake of this.#watchers) wake();
    this.#watchers.clear();
    this.onWrite?.(object);
    return object;
  }
}
