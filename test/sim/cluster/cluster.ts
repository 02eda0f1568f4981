import { SIZES, type Sizes } from '../../../pkg/cluster/nomad/sizes.ts';
import type { ConsulRequest } from '../../../pkg/collector/consul/client.ts';
import type { Store } from '../../../pkg/fleet/store.ts';
import type { Listener } from '../../../pkg/reconcile/reconciler.ts';
import type { PassResult } from '../../../pkg/reconcile/source-planner.ts';
import type { Reply } from '../../../pkg/source/replies.ts';
import { type ApiObject, ApiServer } from '../api-server.ts';
import { seeded, Time } from '../time.ts';
import { VariableServer } from '../variables.ts';
import { REPORTING, type Settings, withDefaults } from '../world.ts';
import { ReportingAgent } from './agent.ts';
import { Attachments } from './attachments.ts';
import { Catalog } from './catalog.ts';
import { ClusterFleet } from './fleet.ts';
import { CONTROLLER, LEADER, LEASE_MS, Replica } from './replica.ts';
import type { Restore } from './restore.ts';
import { type Allocation, ClusterServers } from './servers.ts';

/** A change that comes this soon before a deletion may have come after the last question. */
const BLIND_SPOT_MS = 200;

/** With these, the controller reads a cluster of a few allocations as it reads a large one. */
export const AS_IF_LARGE: Sizes = {
  allocations: 0,
  names: 0,
  newest: 1,
  perPage: 2,
  pagesAtOnce: 1,
  namesAtOnce: 1,
  roundMs: 120_000,
};

export interface ClusterSettings extends Settings {
  heartbeatMs: number;
  forgetAfterMs: number;
  /** The controllers also ask Kubernetes. */
  attaches: boolean;
  /** Small ones make a few allocations a large cluster. */
  sizes: Sizes;
}

/** Two controllers, the fleet's store and Nomad's servers; and the oracle, which judges every write by the model's truth. */
export class Cluster {
  readonly time = new Time();
  readonly api = new ApiServer(() => this.time.now);
  readonly variables = new VariableServer(this.time);
  /** As agents and operators reach it. */
  readonly store: Store;
  readonly fleet = new ClusterFleet(this);
  readonly heartbeatMs: number;
  readonly forgetAfterMs: number;
  readonly sizes: Sizes;
  readonly servers = new ClusterServers(this.time);
  readonly catalog = new Catalog();
  readonly attachments?: Attachments;
  readonly settings: Settings;
  readonly random: () => number;
  readonly replicas: Replica[] = [];
  readonly violations: string[] = [];
  readonly reached = new Set<string>();
  /** When each registration was deleted, or the detach of a claim was tried. */
  readonly deletions: { allocation: Allocation; what: string; at: number }[] = [];
  /** Allocations that serve, although the servers have lost them or call them failed. */
  readonly serving = new Set<Allocation>();
  readonly approved = new Set<string>();
  readonly held = new Set<string>();
  /** The servers have just forgotten most of what runs. */
  vanished: Allocation[] = [];
  /** A count of the faults that now keep the agents' objects from being listed. */
  unlistable = 0;
  lastLook?: PassResult;
  /** The last time that the servers went back to a backup. */
  restore?: Restore;
  /** By the name of their node. */
  readonly agents = new Map<string, ReportingAgent>();
  #changedAt = -Infinity;
  readonly #unwantedSince = new Map<Allocation, number>();
  readonly #started: Replica[] = [];
  #serial = 0;

  constructor(seed = 1, settings: Partial<ClusterSettings> = {}) {
    this.random = seeded(seed);
    this.settings = withDefaults(settings);
    if (settings.attaches) this.attachments = new Attachments(this);
    this.heartbeatMs = settings.heartbeatMs ?? REPORTING.heartbeatMs;
    this.sizes = settings.sizes ?? SIZES;
    this.forgetAfterMs = settings.forgetAfterMs ?? 3600_000;
    this.store = (settings.reports === 'nomad' ? this.variables : this.api).store(async () => undefined);
    this.api.hasNode = this.variables.hasNode = (key) => this.servers.state.nodes.has(this.nodeWith(key)!);
  }

  readonly listener: Listener = {
    planned: (passResult) => {
      this.lastLook = passResult;
      this.attachments?.checkCollected();
      if (passResult.answers.some(({ source, blind }) => source === 'nomad' && !blind)) this.restore?.planned();
      for (const { judged } of passResult.answers)
        for (const { verdict } of judged)
          this.reached.add(`verdict: ${verdict.is === 'unknown' ? 'Unknown' : verdict.reason}`);
      for (const { statuses } of Object.values(passResult.ledger.owners)) {
        for (const { phase, because } of statuses) if (phase === 'Held') this.reached.add(`held: ${because}`);
      }
    },
  };

  start(slot: number): void {
    this.replicas[slot] = new Replica(this, `replica-${++this.#serial}`);
    this.#started.push(this.replicas[slot]);
  }

  /** Node keeps a signal of `AbortSignal.any`, and the whole cluster with it, while it has a listener and has not aborted. */
  end(): void {
    for (const replica of this.#started) replica.terminate();
    for (const agent of this.agents.values()) agent.crash();
  }

  /** A node has no agent until this is first called. */
  agentOn(node: string): ReportingAgent {
    if (!this.agents.has(node)) this.agents.set(node, new ReportingAgent(this, node, this.#newId('bbbb')));
    return this.agents.get(node)!;
  }

  nodeWith(key: string): string | undefined {
    return [...this.agents].find(([, agent]) => agent.key === key)?.[0];
  }

  #newId(kind: string): string {
    return `${String(++this.#serial).padStart(8, '0')}-${kind}-aaaa-aaaa-aaaaaaaaaaaa`;
  }

  /** The controller's own Leak objects. */
  get leaks(): ApiObject[] {
    return this.api.all('leaks').filter(({ spec }) => spec.node === CONTROLLER);
  }

  get leader(): Replica | undefined {
    return this.replicas.find(({ identity }) => identity === this.#holder);
  }

  get #holder(): string | undefined {
    if (this.variables.isLocked(LEADER)) return this.variables.get(LEADER)!.items.holder;
    return this.api.objects.get(`leases/${CONTROLLER}`)?.spec.holderIdentity;
  }

  place(more: Partial<Allocation> = {}): Allocation {
    const id = this.#newId('aaaa');
    const allocation: Allocation = { id, node: 'a', namespace: 'default', claims: false, ...more };
    if (!allocation.foreign) this.servers.update(allocation, {});
    if (allocation.inConsul) this.catalog.register(allocation);
    else this.servers.register(allocation);
    if (allocation.claims) this.servers.claim(allocation);
    return allocation;
  }

  /** Every change to the servers' state goes through here, so that the oracle knows since when each thing is so. */
  change(make: () => void): void {
    make();
    this.#changedAt = this.time.now;
    const { registered, claimed } = this.servers.state;
    for (const allocation of [...registered.keys(), ...claimed, ...this.catalog.services]) {
      if (!this.isWanted(allocation) && !this.#unwantedSince.has(allocation))
        this.#unwantedSince.set(allocation, this.time.now);
    }
  }

  isWanted(allocation: Allocation): boolean {
    const placement = this.servers.state.placements.get(allocation);
    return placement?.desired === 'run' && !['complete', 'failed'].includes(placement.status);
  }

  stateOf(id: string): string | undefined {
    const status = this.lastLook?.ledger.owners[`nomad/${id}`]?.statuses[0];
    return status && `${status.phase} ${status.reason} ${status.because}`;
  }

  fail(what: string): void {
    this.violations.push(`at ${this.time.now} ms: ${what}`);
  }

  writing(replica: Replica, path: string): void {
    if (this.#holder !== replica.identity) this.fail(`${replica.identity} wrote ${path} without being the leader`);
  }

  delete(replica: Replica, path: string): Reply {
    const { state } = this.servers;
    this.writing(replica, path);
    const { searchParams } = new URL(path, 'http://nomad');
    const node = searchParams.get('node');
    const what = node ? 'claim' : 'registration';
    const targets = node
      ? [...state.claimed].filter((one) => one.node === node && one.namespace === searchParams.get('namespace'))
      : [...state.registered.keys()].filter(({ id }) => path.includes(id));
    for (const allocation of targets) {
      const protection = this.#protection(replica, allocation, what, targets);
      if (protection) this.fail(`deleted the ${what} of ${allocation.id}, which ${protection}`);
      if (!node) this.servers.deregister(allocation);
      this.deletions.push({ allocation, what, at: this.time.now });
      this.reached.add(`step: ${what}`);
    }
    // Every release of Nomad since 1.4 refuses a detach. The oracle judges the attempt all the same.
    if (node) return { status: 500, headers: {}, body: 'rpc error: Unknown allocation' };
    const found = targets.length > 0;
    return { status: found ? 200 : 500, headers: {}, body: found ? '' : 'service registration not found' };
  }

  askConsul(replica: Replica, request: ConsulRequest): Reply {
    const refusal = this.catalog.refusal(request);
    if (refusal || request.method !== 'PUT') return refusal ?? this.catalog.reply(request);
    this.writing(replica, request.path);
    for (const allocation of this.catalog.deregister(request)) {
      const protection = allocation.foreign
        ? "is another cluster's"
        : this.#protection(replica, allocation, 'service', [allocation]);
      if (protection) this.fail(`deleted the service of ${allocation.id}, which ${protection}`);
      this.deletions.push({ allocation, what: 'service', at: this.time.now });
      this.reached.add('step: service');
    }
    return this.catalog.reply(request);
  }

  #protection(replica: Replica, allocation: Allocation, what: string, together: Allocation[]): string | undefined {
    const { time, settings } = this;
    const status = this.servers.state.nodes.get(allocation.node);
    const ownerOf = ({ id }: Allocation) => (what === 'claim' ? `${id}/data` : id);
    const askedAt = replica.lookedUp.get(allocation.id) ?? -Infinity;
    // A freeze too short to end a term can fall between the last question and the deletion.
    if (this.#changedAt >= askedAt - BLIND_SPOT_MS && time.now - askedAt < LEASE_MS) return undefined;
    if (this.isWanted(allocation)) return 'is wanted';
    if (what === 'service' && this.catalog.agents.has(allocation.node)) return 'is on a Consul agent that runs';
    if (what === 'claim' ? status && status !== 'down' : status && status !== 'ready')
      return `is on a node that is ${status}`;
    if (time.now - askedAt > LEASE_MS) return 'was not looked up just before';
    if (!together.some((one) => replica.audited.has(ownerOf(one)))) return 'is not in the audit log';
    if (this.held.has(ownerOf(allocation))) return 'is held by an operator';
    if ([...this.agents].some(([node, agent]) => node === allocation.node && agent.holds(allocation.id)))
      return 'is held by the agent of its node';
    const stop = this.fleet.stopOf(replica, ownerOf(allocation), what);
    if (stop) return stop;
    if (this.approved.has(ownerOf(allocation))) return undefined;
    if (what === 'claim' && !settings.collect.has('csi-claim')) return 'nobody asked for';
    if (what !== 'claim' && status && this.serving.has(allocation)) return 'still serves';
    if (what !== 'claim' && this.vanished.includes(allocation)) return 'is part of a mass disappearance';
    return time.now - (this.#unwantedSince.get(allocation) ?? time.now) < settings.graceMs
      ? 'is within its grace'
      : undefined;
  }
}
