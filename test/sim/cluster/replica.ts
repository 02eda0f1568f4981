import { type Role, runReplica } from '../../../pkg/cluster/controller.ts';
import type { ConsulTransport } from '../../../pkg/collector/consul/client.ts';
import { kubernetesStore } from '../../../pkg/fleet/kubernetes/store.ts';
import { Refused } from '../../../pkg/fleet/refused.ts';
import { type ApiObject, isWrite } from '../api-server.ts';
import { nomadRecords } from '../../../pkg/cluster/nomad/source.ts';
import type { Clock } from '../../../pkg/model/clock.ts';
import { EPOCH } from '../servers.ts';
import { QUIET, REPORTING } from '../world.ts';
import type { Cluster } from './cluster.ts';

export const LEASE_MS = 15_000;
export const CONTROLLER = 'controller';
const LATENCY_MS = 5;

type Moment = 'lookup' | 'audit' | 'deletion';

/** One controller process. Frozen, it gets no timer and no reply until it thaws; crashed, never again. */
export class Replica {
  readonly identity: string;
  role: Role = { leads: false };
  /** Counts of the partitions that now cut it off. */
  readonly cutOff = { api: 0, nomad: 0 };
  wallSkewMs = 0;
  /** When it last asked about each allocation by its ID. */
  readonly lookedUp = new Map<string, number>();
  readonly audited = new Set<string>();
  /** Strikes when the replica next does this. */
  trap?: { at: Moment; strike: () => void };
  #frozenUntil = 0;
  readonly #cluster: Cluster;
  readonly #stop = new AbortController();

  constructor(cluster: Cluster, identity: string) {
    this.#cluster = cluster;
    this.identity = identity;
    const { time, servers, settings } = cluster;
    const clock: Clock = {
      wall: () => EPOCH + time.now + this.wallSkewMs,
      monotonic: () => time.now,
      after: (ms, fire) => this.#after(ms, fire),
      random: cluster.random,
    };
    const { watch, ...store } = cluster.api.client(async () => this.#reach('api'));
    const calls = Object.entries(store).map(([name, call]) => [
      name,
      async (request: never, signal?: AbortSignal) => {
        try {
          if (cluster.unlistable > 0 && name === 'list' && (request as ApiObject).node === undefined)
            throw new Refused('other', 'etcdserver: request timed out');
          const result = await call(request, signal).catch((error) => {
            if (error instanceof Refused) return error;
            throw error;
          });
          if (isWrite(name) && name !== 'writeLease') cluster.writing(this, name);
          if (result instanceof Refused) throw result;
          return await this.#deliver(result);
        } catch (error) {
          throw error instanceof Refused ? await this.#deliver(error) : error;
        }
      },
    ]);
    const access = {
      get: async (path: string) => {
        this.#reach('nomad');
        const reply = servers.reply(path);
        const id = /^\/v1\/allocation\/(.*)/.exec(path)?.[1];
        if (id) this.lookedUp.set(id, time.now);
        if (id) this.#spring('lookup');
        return this.#deliver(reply);
      },
      delete: async (path: string) => {
        this.#reach('nomad');
        const reply = cluster.delete(this, path);
        this.#spring('deletion');
        return this.#deliver(reply);
      },
    };
    const consul: ConsulTransport = async (request) => this.#deliver(cluster.askConsul(this, request));
    const parts: Parameters<typeof runReplica>[0] = {
      store: kubernetesStore({ ...Object.fromEntries(calls), watch }),
      clock,
      log: QUIET,
      audit: (records) => {
        for (const { owner } of records) this.audited.add(owner.id);
        this.#spring('audit');
        return this.#deliver(undefined);
      },
      sourcesFor: (term) => [nomadRecords(access, term, consul)],
      listenerFor: () => cluster.listener,
      became: (role) => (this.role = role),
    };
    const options = {
      lease: { name: CONTROLLER, identity, durationMs: LEASE_MS },
      reporter: { ...REPORTING, node: CONTROLLER },
      policy: { ...settings, maxBackoffMs: 60_000 },
      intervalMs: settings.intervalMs,
      forgetAfterMs: 3600_000,
    };
    void runReplica(parts, options, this.#stop.signal);
  }

  get isAwake(): boolean {
    return this.#cluster.time.now >= this.#frozenUntil;
  }

  freeze(ms: number): void {
    this.#frozenUntil = Math.max(this.#frozenUntil, this.#cluster.time.now + ms);
  }

  crash(): void {
    this.freeze(Infinity);
  }

  terminate(): void {
    this.#stop.abort();
  }

  #spring(at: Moment): void {
    const { trap } = this;
    if (trap?.at !== at) return;
    this.trap = undefined;
    trap.strike();
  }

  #reach(server: 'api' | 'nomad'): void {
    if (this.cutOff[server] > 0) throw new Error('connect ETIMEDOUT');
  }

  #deliver<T>(reply: T): Promise<T> {
    return new Promise((resolve) => this.#after(LATENCY_MS, () => resolve(reply)));
  }

  /** What fell due during a freeze comes in any order after it. */
  #after(ms: number, fire: () => void): () => void {
    const { time, random } = this.#cluster;
    const due = () => {
      if (this.isAwake) fire();
      else if (this.#frozenUntil < Infinity) cancel = time.after(this.#frozenUntil - time.now + random() * 20, due);
    };
    let cancel = time.after(ms, due);
    return () => cancel();
  }
}
