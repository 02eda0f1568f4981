import { type Role, runReplica } from '../../../pkg/cluster/controller.ts';
import { strandedAttachments } from '../../../pkg/cluster/kubernetes/source.ts';
import type { ConsulTransport } from '../../../pkg/collector/consul/client.ts';
import { kubernetesStore } from '../../../pkg/fleet/kubernetes/store.ts';
import { PATHS } from '../../../pkg/fleet/nomad/paths.ts';
import { nomadStore } from '../../../pkg/fleet/nomad/store.ts';
import type { Write } from '../../../pkg/fleet/nomad/variables.ts';
import { Refused } from '../../../pkg/fleet/refused.ts';
import type { Store } from '../../../pkg/fleet/store.ts';
import { type ApiObject, isWrite } from '../api-server.ts';
import { IndexWatch } from '../../../pkg/cluster/nomad/identity.ts';
import { nomadRecords } from '../../../pkg/cluster/nomad/source.ts';
import type { Clock } from '../../../pkg/model/clock.ts';
import type { FleetControl } from '../../../pkg/model/fleet.ts';
import { EPOCH } from '../servers.ts';
import { QUIET, REPORTING } from '../world.ts';
import type { Cluster } from './cluster.ts';

export const LEASE_MS = 15_000;
export const CONTROLLER = 'controller';
export const LEADER = PATHS.leaders + CONTROLLER;
const LATENCY_MS = 5;

type Moment = 'lookup' | 'audit' | 'deletion';
type Around = (name: string, request: ApiObject, call: () => Promise<unknown>) => Promise<unknown>;

const timedOut = () => new Refused('other', 'the request timed out');

/** One controller process. Frozen, it gets no timer and no reply until it thaws; crashed, never again. */
export class Replica {
  readonly identity: string;
  role: Role = { leads: false };
  /** Counts of the partitions that now cut it off. */
  readonly cutOff = { api: 0, nomad: 0 };
  wallSkewMs = 0;
  /** Its next write of the ledger to a variable is this long on its way. */
  lateWrite?: { delayMs: number; sent: () => void };
  /** When it last asked about each allocation by its ID. */
  readonly lookedUp = new Map<string, number>();
  readonly audited = new Set<string>();
  /** What it has last read of the fleet's pause and brake. */
  control?: () => FleetControl | undefined;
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
    const store = settings.reports === 'nomad' ? this.#onVariables() : this.#onObjects();
    const access = {
      get: async (path: string) => {
        this.#reach('nomad');
        const reply = servers.reply(path);
        const id = /^\/v1\/allocation\/(.*)/.exec(path)?.[1];
        if (id) this.lookedUp.set(id, time.now);
        if (id) cluster.restore?.lookingUp(this);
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
    const kubernetes = cluster.attachments?.accessOf(this, async (answer) => {
      this.#reach('api');
      return this.#deliver(answer());
    });
    const indexWatch = new IndexWatch();
    const parts: Parameters<typeof runReplica>[0] = {
      store: cluster.fleet.watched(store, this),
      clock,
      log: QUIET,
      audit: (records) => {
        for (const { owner } of records) this.audited.add(owner.id);
        if (records.some(({ owner }) => owner.source === 'kubernetes')) cluster.attachments?.audited(this);
        this.#spring('audit');
        return this.#deliver(undefined);
      },
      sourcesFor: (term) => [
        nomadRecords(access, { term, consul, sizes: cluster.sizes, indexWatch }),
        ...(kubernetes ? [strandedAttachments(kubernetes, clock, term)] : []),
      ],
      listenerFor: () => cluster.listener,
      became: (role) => (this.role = role),
    };
    const options = {
      lease: { name: CONTROLLER, identity, durationMs: LEASE_MS },
      reporter: { ...REPORTING, node: CONTROLLER, heartbeatMs: cluster.heartbeatMs },
      policy: { ...settings, maxBackoffMs: 60_000 },
      intervalMs: settings.intervalMs,
      forgetAfterMs: cluster.forgetAfterMs,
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

  #onObjects(): Store {
    const cluster = this.#cluster;
    const { watch, ...api } = cluster.api.client(async () => this.#reach('api'));
    const calls = this.#delayed(api, async (name, request, call) => {
      if (cluster.unlistable > 0 && name === 'list' && request.node === undefined) throw timedOut();
      const writes = isWrite(name) && name !== 'writeLease';
      const result = await call().catch((error) => (error instanceof Refused ? error : Promise.reject(error)));
      if (writes) cluster.writing(this, name);
      if (result instanceof Refused) throw result;
      return result;
    });
    return kubernetesStore({ ...calls, watch });
  }

  #onVariables(): Store {
    const cluster = this.#cluster;
    const variables = cluster.variables.client(async () => this.#reach('api'));
    const calls = this.#delayed(variables, async (name, request, call) => {
      if (cluster.unlistable > 0 && name === 'list') throw timedOut();
      if (name === 'write' && request.lock) return this.#writeLedger(request as Write);
      const result = await call();
      if (name === 'write' || name === 'delete') cluster.writing(this, request.path);
      return result;
    });
    return nomadStore(calls);
  }

  /** A request that is on its way arrives whatever has become of its sender. Only the store can refuse it. */
  async #writeLedger(write: Write): Promise<unknown> {
    const { time, variables } = this.#cluster;
    this.#reach('api');
    const { lateWrite } = this;
    this.lateWrite = undefined;
    lateWrite?.sent();
    if (lateWrite) await new Promise<void>((arrive) => time.after(lateWrite.delayMs, arrive));
    const leader = this.#cluster.leader;
    const written = await variables.client(async () => undefined).write(write);
    if (leader !== this) this.#cluster.fail(`${this.identity} wrote the ledger without the lock`);
    return written;
  }

  /** The same calls, whose answers take a moment and wait for the end of a freeze. */
  #delayed<T extends object>(client: T, around: Around): T {
    const calls = Object.entries(client).map(([name, call]) => [
      name,
      (request: ApiObject, signal?: AbortSignal) =>
        around(name, request, () => call(request, signal)).then(
          (result) => this.#deliver(result),
          async (error) => Promise.reject(error instanceof Refused ? await this.#deliver(error) : error),
        ),
    ]);
    return Object.fromEntries(calls);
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
