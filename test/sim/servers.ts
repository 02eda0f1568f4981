import type { Reply } from '../../pkg/source/replies.ts';
import type { Time } from './time.ts';
import { externalId, KILL_TIMEOUT_MS, labelsOf, type Workload } from './workload.ts';

export const NODE_ID = '58ec3564-3d98-d2dd-65ae-4cbf9377ef08';
export const EPOCH = Date.UTC(2026, 0, 1);

export interface Placement {
  readonly workload: Workload;
  readonly desired: 'run' | 'stop';
  readonly status: 'pending' | 'running' | 'complete' | 'failed' | 'lost' | 'unknown';
  readonly allDead: boolean;
  /** The driver has reported each task's exit. */
  readonly exited?: boolean;
  readonly failedRestore?: boolean;
  readonly initRuns?: boolean;
  readonly next?: string;
  readonly created: number;
  readonly modified: number;
  readonly modifiedAt: number;
}

export interface State {
  placements: Map<string, Placement>;
  index: number;
  node: 'ready' | 'down' | 'disconnected' | undefined;
  /** The IDs of the signing keys. */
  keys: readonly string[];
}

/** The ways in which answers go wrong. Each is a count of the faults that now cause it. */
export interface Distortions {
  noLeader: number;
  /** The token cannot read the namespace of the jobs with an odd port. */
  filtered: number;
  /** A follower answers, from before anything was placed, and says so in its headers. */
  follower: number;
  otherRegion: number;
  /** Another cluster answers, whose region has the same name. */
  stranger: number;
  /** A proxy answers 404 to everything. */
  proxy: number;
}

export const VOLUMES = ['data', 'cache'];
const VOLUME_LIST = JSON.stringify(
  VOLUMES.map((ID) => ({ ID, Namespace: 'default', PluginID: 'disks', ExternalID: externalId(ID) })),
);

export const FIRST_INDEX = 10;
const BLANK: State = { placements: new Map(), index: 0, node: undefined, keys: ['stranger'] };

/** That of its newest record, or that of all allocations when it is empty. */
const listIndex = ({ placements, index }: State): number =>
  placements.size > 0 ? Math.max(...[...placements.values()].map(({ modified }) => modified)) : index;

/** The Nomad servers, down to the bytes of their replies. */
export class Servers {
  state: State = { placements: new Map(), index: FIRST_INDEX, node: 'ready', keys: ['first'] };
  /** A follower that hears nothing from its leader takes every blocking query. */
  hasCutOffFollower = false;
  /** As from Nomad 1.7. */
  showsKeys = true;
  /** The node has a driver that allocgc cannot list. */
  hasPluginDriver = false;
  hasPodman = false;
  readonly distortions: Distortions = { noLeader: 0, filtered: 0, follower: 0, otherRegion: 0, stranger: 0, proxy: 0 };
  /** A leader that has just been deposed answers from this, with a leader's headers. */
  deposed?: State;
  readonly #time: Time;
  readonly #blocked = new Set<() => void>();
  readonly #bodies = new WeakMap<Placement, string>();

  constructor(time: Time) {
    this.#time = time;
  }

  of({ id }: Workload): Placement | undefined {
    return this.state.placements.get(id);
  }

  snapshot(): State {
    return { ...this.state, placements: new Map(this.state.placements) };
  }

  place(workload: Workload): void {
    const index = ++this.state.index;
    const fresh = { desired: 'run', status: 'pending', allDead: false, created: index, modified: index } as const;
    this.state.placements.set(workload.id, { workload, ...fresh, modifiedAt: this.#time.now });
    this.#changed();
  }

  update(workload: Workload, change: Partial<Placement>): void {
    const placement = this.of(workload);
    if (!placement) return;
    const stamps = { modified: ++this.state.index, modifiedAt: this.#time.now };
    this.state.placements.set(workload.id, { ...placement, ...change, ...stamps });
    this.#changed();
  }

  /** A forced GC takes whatever is terminal on the server's side, whether or not it still runs. */
  collectGarbage(): void {
    for (const [id, { desired, status }] of this.state.placements) {
      if (desired === 'stop' || status === 'failed') this.state.placements.delete(id);
    }
    this.state.index++;
  }

  /**
   * A blocking query for the node's list. Only a higher index ends it early, so a deletion or a restored snapshot does not.
   * Returns a function that gives it up.
   */
  block(path: string, answer: (reply: Reply) => void): () => void {
    const [list, index, seconds] = /^(.*)\?stale&index=(\d+)&wait=(\d+)s$/.exec(path)!.slice(1);
    const old = this.hasCutOffFollower && this.reply(list);
    const giveUp = () => (cancel(), void this.#blocked.delete(check));
    const end = () => {
      giveUp();
      answer(old ? { ...old, headers: { ...old.headers, 'x-nomad-knownleader': 'false' } } : this.reply(list));
    };
    const check = () => void (!old && listIndex(this.state) > Number(index) && end());
    const cancel = this.#time.after(Number(seconds) * 1000, end);
    this.#blocked.add(check);
    check();
    return giveUp;
  }

  #changed(): void {
    for (const check of [...this.#blocked]) check();
  }

  reply(path: string): Reply {
    const { noLeader, filtered, follower, otherRegion, stranger, proxy } = this.distortions;
    const isBlank = follower + otherRegion + stranger > 0;
    const state = isBlank ? BLANK : (this.deposed ?? this.state);
    const headers = {
      'x-nomad-index': String(isBlank ? 9999 : state.index),
      'x-nomad-knownleader': 'true',
      'x-nomad-lastcontact': follower ? '4200' : '0',
      date: new Date(EPOCH + this.#time.now).toUTCString(),
    };
    const reply = (status: number, body: string): Reply => ({ status, headers, body });
    const isHidden = ({ workload }: Placement) => filtered > 0 && workload.job.port % 2 === 1;
    const [, , noun, id, sub] = path.split('/');

    if (proxy) return { status: 404, headers: {}, body: 'alloc not found' };
    if (noun === 'agent') return reply(200, `{"ServerRegion":"${otherRegion ? 'asia' : 'global'}"}`);
    if (noLeader) return reply(500, 'No cluster leader');
    if (noun === 'jwks.json')
      return this.showsKeys ? reply(200, JSON.stringify({ keys: state.keys.map((kid) => ({ kid })) })) : reply(404, '');
    if (noun.startsWith('volumes')) return reply(200, VOLUME_LIST);
    if (noun === 'node' && sub) {
      if (id !== NODE_ID) return reply(200, '[]');
      if (!isBlank) headers['x-nomad-index'] = String(listIndex(state));
      const visible = [...state.placements.values()].filter((placement) => !isHidden(placement));
      return reply(200, `[${visible.map((placement) => this.#body(placement)).join()}]`);
    }
    if (noun === 'node') {
      const Drivers = {
        docker: { Detected: true },
        mock_driver: { Detected: true },
        virt: { Detected: this.hasPluginDriver },
        podman: { Detected: this.hasPodman },
      };
      const record = { ID: id, Status: state.node, HTTPAddr: '127.0.0.1:4646', Drivers };
      return state.node ? reply(200, JSON.stringify(record)) : reply(404, 'node not found');
    }
    const placement = state.placements.get(id);
    if (!placement) return reply(404, 'alloc not found');
    return isHidden(placement) ? reply(500, `Unknown allocation "${id}"`) : reply(200, this.#body(placement));
  }

  #body(placement: Placement): string {
    if (!this.#bodies.has(placement)) this.#bodies.set(placement, JSON.stringify(recordOf(placement)));
    return this.#bodies.get(placement)!;
  }
}

const LIFECYCLES = {
  leader: null,
  init: { Hook: 'prestart' },
  sidecar: { Hook: 'prestart', Sidecar: true },
  poststop: { Hook: 'poststop' },
};

export function recordOf({
  workload,
  desired,
  status,
  allDead,
  exited,
  failedRestore,
  initRuns,
  next,
  created,
  modified,
  modifiedAt,
}: Placement) {
  const { id, job, tasks } = workload;
  const Tasks = tasks.map(({ name }) => ({
    Name: name,
    Driver: job.exec ? (job.exec2 ? 'exec2' : 'raw_exec') : job.runtime ? 'virt' : job.podman ? 'podman' : 'docker',
    CSIPluginConfig: job.plugin ? { ID: 'disks', Type: 'node' } : undefined,
    Leader: name === 'leader',
    KillTimeout: KILL_TIMEOUT_MS * 1e6,
    Lifecycle: LIFECYCLES[name],
  }));
  const Volumes = job.volume && { disk: { Type: 'csi', Source: job.volume } };
  const Events = ['Started', failedRestore && 'Setup Failure', exited && 'Terminated'].flatMap((Type) =>
    Type ? [{ Type }] : [],
  );
  const states = tasks.map(({ name }) => [
    name,
    {
      State: allDead || (name === 'init' && !initRuns) ? 'dead' : 'running',
      Events,
    },
  ]);
  return {
    ID: id,
    Name: `${job.name}.app[0]`,
    Namespace: job.port % 2 === 1 && !job.volume ? 'billing' : 'default',
    NodeID: NODE_ID,
    JobID: job.name,
    TaskGroup: 'app',
    DesiredStatus: desired,
    ClientStatus: status,
    NextAllocation: next,
    PreviousAllocation: workload.previous?.id,
    CreateIndex: created,
    ModifyIndex: modified,
    ModifyTime: (EPOCH + modifiedAt) * 1e6,
    TaskStates: status === 'pending' ? undefined : Object.fromEntries(states),
    Job: { Meta: labelsOf(job), TaskGroups: [{ Name: 'app', ShutdownDelay: job.delayMs * 1e6, Tasks, Volumes }] },
    AllocatedResources: {
      Shared: {
        Networks: [{ Mode: job.network === 'custom' ? 'cni/custom' : job.network }],
        Ports: [{ Value: job.port, HostIP: '10.0.0.1' }],
      },
    },
  };
}
