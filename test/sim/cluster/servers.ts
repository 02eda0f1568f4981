import { groupBy } from '../../../pkg/model/group.ts';
import type { Reply } from '../../../pkg/source/replies.ts';
import { EPOCH } from '../servers.ts';
import type { Time } from '../time.ts';

const UNWANTED = 'DesiredStatus != "run" or ClientStatus == "complete" or ClientStatus == "failed"';

export const NODES = ['a', 'b', 'c'];

export interface Allocation {
  readonly id: string;
  readonly node: string;
  readonly namespace: 'default' | 'billing';
  readonly claims: boolean;
  /** The name of its service. By default `web`. */
  readonly service?: string;
  /** Its service is in Consul, not in Nomad. */
  readonly inConsul?: boolean;
  /** It belongs to another Nomad cluster, which these servers know nothing of. */
  readonly foreign?: boolean;
}

export const serviceOf = ({ service = 'web' }: Allocation) => service;

export interface Placement {
  readonly desired: 'run' | 'stop';
  readonly status: 'running' | 'complete' | 'failed' | 'lost' | 'unknown';
  /** Its task's exit was seen. A failed restore has none. */
  readonly exited?: boolean;
  readonly created: number;
  readonly modified: number;
}

export interface State {
  index: number;
  /** Of the last change to any allocation. */
  allocationsIndex: number;
  /** The same for registrations and claims. */
  recordsIndex: number;
  placements: Map<Allocation, Placement>;
  /** Each with the index at which it was written. */
  registered: Map<Allocation, number>;
  claimed: Set<Allocation>;
  nodes: Map<string, 'ready' | 'down' | 'disconnected'>;
}

/** The Nomad servers of a whole cluster, as the controller asks them. They never clean up by themselves. */
export class ClusterServers {
  state: State = {
    index: 10,
    allocationsIndex: 10,
    recordsIndex: 10,
    placements: new Map(),
    registered: new Map(),
    claimed: new Set(),
    nodes: new Map(NODES.map((node) => [node, 'ready'])),
  };
  /** Counts of the faults that now cause each. */
  readonly distortions = { noLeader: 0, filtered: 0, follower: 0 };
  /** The IDs of its signing keys. Before Nomad 1.7 there are none. */
  keys = ['first'];
  readonly #time: Time;

  constructor(time: Time) {
    this.#time = time;
  }

  snapshot(): State {
    const { placements, registered, claimed, nodes } = this.state;
    const copies = { placements: new Map(placements), registered: new Map(registered), nodes: new Map(nodes) };
    return { ...this.state, ...copies, claimed: new Set(claimed) };
  }

  update(allocation: Allocation, change: Partial<Placement> | undefined): void {
    const { state } = this;
    const modified = (state.allocationsIndex = ++state.index);
    const before = state.placements.get(allocation) ?? { desired: 'run', status: 'running', created: modified };
    if (change) state.placements.set(allocation, { ...before, ...change, modified });
    else state.placements.delete(allocation);
  }

  register(allocation: Allocation): void {
    this.state.registered.set(allocation, (this.state.recordsIndex = ++this.state.index));
  }

  deregister(allocation: Allocation): void {
    if (this.state.registered.delete(allocation)) this.state.recordsIndex = ++this.state.index;
  }

  claim(allocation: Allocation): void {
    this.state.claimed.add(allocation);
    this.state.recordsIndex = ++this.state.index;
  }

  reply(address: string): Reply {
    const { noLeader, filtered, follower } = this.distortions;
    const { pathname, searchParams } = new URL(address, 'http://nomad');
    const [, , noun, id, last] = pathname.split('/');
    const { placements, registered, claimed, nodes, allocationsIndex } = this.state;
    const isRecords = ['services', 'service', 'volumes'].includes(noun);
    const headers = {
      'x-nomad-index': String(isRecords ? this.state.recordsIndex : allocationsIndex),
      'x-nomad-knownleader': 'true',
      'x-nomad-lastcontact': follower ? '4200' : '0',
      date: new Date(EPOCH + this.#time.now).toUTCString(),
    };
    const say = (status: number, body: string): Reply => ({ status, headers, body });
    const json = (body: unknown) => say(200, JSON.stringify(body));
    const wanted = searchParams.get('namespace');
    const visible = (all: Iterable<Allocation>) =>
      [...all].filter(({ namespace }) => !(filtered && namespace === 'billing') && ['*', namespace].includes(wanted!));

    if (noun === 'jwks.json')
      return this.keys.length > 0 ? json({ keys: this.keys.map((kid) => ({ kid })) }) : say(404, '');
    if (noun === 'agent') return json({ ServerRegion: 'global' });
    if (noLeader) return say(500, 'No cluster leader');
    if (filtered && wanted === 'billing') return say(403, 'Permission denied');
    if (noun === 'node')
      return nodes.has(id) ? json({ ID: id, Name: id, Status: nodes.get(id) }) : say(404, 'node not found');
    if (noun === 'allocations') {
      const { page, next } = this.#page(this.#selected(visible(placements.keys()), searchParams), searchParams);
      return { ...json(page.map((one) => this.#record(one))), headers: { ...headers, 'x-nomad-nexttoken': next } };
    }
    if (noun === 'services') {
      const spaces = groupBy(visible(registered.keys()), ({ namespace }) => [namespace]);
      const named = (all: Allocation[]) => [...new Set(all.map(serviceOf))].map((ServiceName) => ({ ServiceName }));
      return json([...spaces].map(([Namespace, all]) => ({ Namespace, Services: named(all) })));
    }
    if (noun === 'service') {
      const common = { JobID: 'web', Address: '10.0.0.1', Port: 80 };
      const instance = (one: Allocation) => ({ ID: `task-${one.id}`, AllocID: one.id, NodeID: one.node, ...common });
      const all = visible(registered.keys()).filter((one) => serviceOf(one) === id);
      return json(all.map((one) => ({ ...instance(one), ModifyIndex: registered.get(one) })));
    }
    if (noun === 'volumes') {
      const spaces = new Set(visible(claimed).map(({ namespace }) => namespace));
      return json([...spaces].map((Namespace) => ({ ID: 'data', Namespace, CurrentReaders: 0, CurrentWriters: 1 })));
    }
    if (last === 'data')
      return json({ WriteAllocs: Object.fromEntries(visible(claimed).map((one) => [one.id, null])) });
    const allocation = [...placements.keys()].find((one) => one.id === id);
    if (!allocation || follower) return say(404, 'alloc not found');
    return filtered && allocation.namespace === 'billing'
      ? say(500, `rpc error: Unknown allocation "${id}"`)
      : json(this.#record(allocation));
  }

  #selected(all: Allocation[], query: URLSearchParams): Allocation[] {
    const filter = query.get('filter');
    if (filter && filter !== UNWANTED) throw new Error(`the model does not know the filter ${filter}`);
    const matching = all.filter((one) => {
      const { desired, status } = this.state.placements.get(one)!;
      return !filter || desired !== 'run' || status === 'complete' || status === 'failed';
    });
    return query.get('reverse') === 'true' ? matching.reverse() : matching;
  }

  /** As Nomad before 1.10.2: the list is in the order of the index, and a token is compared as text. */
  #page(all: Allocation[], query: URLSearchParams): { page: Allocation[]; next?: string } {
    const tokenOf = (one: Allocation) => `${this.state.placements.get(one)!.created}.${one.id}`;
    const first = all.findIndex((one) => tokenOf(one) >= (query.get('next_token') ?? ''));
    const rest = first < 0 ? [] : all.slice(first);
    const size = Number(query.get('per_page') ?? Infinity);
    return { page: rest.slice(0, size), next: rest[size] && tokenOf(rest[size]) };
  }

  #record(allocation: Allocation) {
    const { desired, status, exited, created, modified } = this.state.placements.get(allocation)!;
    const Events = [{ Type: 'Started' }, ...(exited ? [{ Type: 'Terminated' }] : [])];
    return {
      ID: allocation.id,
      Name: 'web.web[0]',
      Namespace: allocation.namespace,
      NodeID: allocation.node,
      NodeName: allocation.node,
      JobID: 'web',
      TaskGroup: 'web',
      DesiredStatus: desired,
      ClientStatus: status,
      CreateIndex: created,
      ModifyIndex: modified,
      TaskStates: { web: { State: ['complete', 'failed'].includes(status) ? 'dead' : 'running', Events } },
    };
  }
}
