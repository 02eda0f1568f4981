import { Reporter } from '../../pkg/fleet/reporter.ts';
import type { Store } from '../../pkg/fleet/store.ts';
import { DEFAULT_KINDS } from '../../pkg/model/resource.ts';
import type { Exemptions } from '../../pkg/plan/types.ts';
import type { AuditRecord } from '../../pkg/reconcile/audit.ts';
import { AGENT_MAX_BACKOFF_MS, runLoop } from '../../pkg/reconcile/loop.ts';
import { type Listener, Reconciler } from '../../pkg/reconcile/reconciler.ts';
import type { PassResult } from '../../pkg/reconcile/source-planner.ts';
import { sweep, type SweepResult } from '../../pkg/reconcile/sweep.ts';
import { allOf } from '../../pkg/report/listeners.ts';
import type { Reply } from '../../pkg/source/replies.ts';
import { ApiServer } from './api-server.ts';
import { Client } from './client.ts';
import { Oracle } from './oracle.ts';
import { Program, type Trap } from './program.ts';
import { NOMAD, type Scheduler } from './scheduler.ts';
import { NODE_ID, Servers } from './servers.ts';
import { Mutex, seeded, Time } from './time.ts';
import { VariableServer } from './variables.ts';
import { type Job, SimulatedNode, WEB, type Workload } from './workload.ts';

const MOST_PASSES_A_MINUTE = 600;

export interface Settings {
  mode: 'report' | 'enforce';
  graceMs: number;
  intervalMs: number;
  collect: ReadonlySet<string>;
  exempt?: Exemptions;
  /** The store that the agent reports to. */
  reports?: Store['name'];
}

export const withDefaults = (settings: Partial<Settings>): Settings => ({
  mode: 'enforce',
  graceMs: 60_000,
  intervalMs: 30_000,
  collect: new Set(DEFAULT_KINDS),
  ...settings,
});

const RESTART_MS = 2000;
export const QUIET = { info: () => undefined, warn: () => undefined };
export const REPORTING = { node: 'node', mode: '', version: '', sources: [], maxObjects: 100, heartbeatMs: 300_000 };

/** A node, its scheduler, and the production loop running on it. */
export class World {
  /** The world that has the host's time, locks, disk and agent: this one, unless it is a second source. */
  readonly host: World;
  /** This world, and the second source on its host if it has one. */
  readonly worlds: World[] = [this];
  readonly time: Time;
  readonly scheduler: Scheduler;
  readonly node: SimulatedNode;
  readonly servers: Servers;
  readonly api = new ApiServer(() => this.time.now);
  readonly variables: VariableServer;
  readonly hostLock: Mutex;
  readonly ledgerLock: Mutex;
  readonly ipamLock: Mutex;
  readonly client: Client;
  readonly oracle = new Oracle(this);
  readonly disk: {
    ledger?: string;
    audit: AuditRecord[];
    auditedAt: Map<AuditRecord, number>;
    setAside: Set<string>;
    full: number;
  };
  readonly settings: Settings;
  readonly random: () => number;
  /** What was reached, as "group: name". */
  readonly reached = new Set<string>();

  traps: Trap[] = [];
  /** The kinds whose listing fails. */
  unreadable: string[] = [];
  partitioned = 0;
  /** A count of the faults that now cut it off from the fleet's store alone. */
  storeDown = 0;
  /** How long a call to the fleet's store is on its way. */
  storeDelayMs = 0;
  /** How long each of its server's replies takes. */
  replyMs = 0;
  wallSkewMs = 0;
  diskStalledUntil = -1;
  /** The owners that a sweep which is still running has named. */
  readonly named: Workload[] = [];
  /** Faults that are under way, and when the last one was. */
  faults = 0;
  disturbedAt = 0;

  agent?: { program: Program; reconciler: Reconciler };
  lastLook?: PassResult;
  listener: Listener = {};
  #passes = { since: 0, count: 0 };

  constructor(seed = 1, settings: Partial<Settings> = {}, scheduler = NOMAD, host?: World) {
    this.host = host ?? this;
    host?.worlds.push(this);
    this.time = host?.time ?? new Time();
    this.hostLock = host?.hostLock ?? new Mutex();
    this.ledgerLock = host?.ledgerLock ?? new Mutex();
    this.ipamLock = host?.ipamLock ?? new Mutex();
    this.disk = host?.disk ?? { audit: [], auditedAt: new Map(), setAside: new Set(), full: 0 };
    this.servers = new Servers(this.time);
    this.variables = new VariableServer(this.time);
    this.scheduler = scheduler;
    this.node = new SimulatedNode(scheduler.name !== 'swarm');
    this.client = new Client(this.time, this.node, this.servers, this.ipamLock);
    this.random = seeded(seed);
    this.settings = withDefaults(settings);
  }

  reach(group: string, name: string): void {
    this.reached.add(`${group}: ${name}`);
  }

  /** @param forMs how long the agent may go on feeling it */
  disturb(forMs = 0): void {
    for (const world of this.worlds) {
      world.oracle.observe();
      world.disturbedAt = Math.max(world.disturbedAt, this.time.now + forMs);
    }
  }

  /** Begins a fault, and returns what ends it. */
  fault(): () => void {
    this.disturb();
    for (const world of this.worlds) world.faults++;
    return () => {
      this.disturb();
      for (const world of this.worlds) world.faults--;
    };
  }

  /** A fault that lasts. `begin` returns what ends it. */
  during(ms: number, begin: () => () => void): void {
    const over = this.fault();
    const end = begin();
    this.time.after(ms, () => {
      over();
      end();
    });
  }

  /** Runs a job, and returns once it is up. */
  async run(job: Partial<Job> = {}): Promise<Workload> {
    const workload = this.client.schedule(this.scheduler.adapt({ ...WEB, ...job }), 0);
    await this.time.run(1);
    return workload;
  }

  /** A container event. */
  wake(): void {
    this.agent?.reconciler.timer.wake(1500);
  }

  readonly #listener: Listener = {
    planned: (passResult) => {
      for (const world of this.host.worlds) {
        world.lastLook = passResult;
        world.oracle.observe();
      }
      this.listener.planned?.(passResult);
    },
    commanded: (taken, ledger) => this.listener.commanded?.(taken, ledger),
    removed: (resource, succeeded) => this.listener.removed?.(resource, succeeded),
    passed: (result, ms) => {
      // Whatever the fault, the product names it. Anything else is a bug that the loop would swallow.
      if (result instanceof Error && !('reason' in result)) this.oracle.fail(`a pass threw ${result.stack}`);
      this.#requireRest();
      this.listener.passed?.(result, ms);
    },
  };

  /** A loop that hardly sleeps would load the servers, and the history would take hours to reach its end. */
  #requireRest(): void {
    if (this.time.now - this.#passes.since > 60_000) this.#passes = { since: this.time.now, count: 0 };
    if (++this.#passes.count < MOST_PASSES_A_MINUTE) return;
    this.oracle.fail('makes pass after pass without rest');
    this.time.after(0, () => this.time.halt());
  }

  storeVia(reach: () => Promise<void>): Store {
    return (this.settings.reports === 'nomad' ? this.variables : this.api).store(reach);
  }

  startAgent(): void {
    this.disturb();
    const program = new Program(this);
    const { intervalMs } = this.settings;
    const policy = { ...this.settings, maxBackoffMs: AGENT_MAX_BACKOFF_MS };
    const { clock } = program.machine;
    const { signal } = new AbortController();
    const store = this.storeVia(() => program.reach());
    const followControl: Store['followControl'] = (following) => (program.control = store.followControl(following));
    const options = { ...REPORTING, nodeId: store.name === 'nomad' ? NODE_ID : undefined };
    const reporter = this.settings.reports && new Reporter({ ...store, followControl }, options, clock, QUIET);
    const listener = allOf(this.#listener, reporter?.listener ?? {});
    const reconciler = new Reconciler(
      { ...program.machine, commands: reporter?.commands },
      policy,
      intervalMs,
      listener,
    );
    for (const world of this.worlds) world.agent = { program, reconciler };
    const loop = () => runLoop(reconciler, clock, intervalMs, signal);
    void (reporter ? reporter.start(reconciler.timer, signal).then(loop) : loop());
  }

  stopAgent(): void {
    this.disturb();
    this.agent?.program.crash();
    for (const world of this.worlds) world.agent = undefined;
  }

  /** The agent's service manager starts it again. Nobody restarts a sweep. */
  crashed(program: Program, downMs = RESTART_MS): void {
    if (program !== this.agent?.program) return program.crash();
    this.during(downMs, () => {
      this.stopAgent();
      return () => this.agent || this.startAgent();
    });
  }

  sweep(...named: Workload[]): Promise<SweepResult> {
    for (const workload of named) {
      this.oracle.approved.add(workload);
      this.oracle.fleet.approvedPastBrake.add(workload);
    }
    const options = { ...this.settings, named: new Set(named.map(({ id }) => id)) };
    this.named.push(...named);
    return sweep(new Program(this).machine, options, this.#listener).finally(() => {
      for (const workload of named) this.named.splice(this.named.indexOf(workload), 1);
    });
  }

  /** Lets time go by until a command has ended. */
  async finish<T>(command: Promise<T>): Promise<T> {
    let done = false;
    void command.catch(() => undefined).then(() => (done = true));
    if (!(await this.time.run(3600_000, () => done))) throw new Error('the command did not end within an hour');
    return command;
  }

  /** The local client's own API. It has no runner for an allocation that it is destroying. */
  localReply(path: string): Reply {
    const reply = (status: number, body = '') => ({ status, headers: {}, body });
    if (!this.client.pid) throw new Error('connect ECONNREFUSED');
    if (path === '/v1/agent/self') return reply(200, '{"config":{}}');
    return reply(
      this.node.workloads.some(({ id, supervised, stopping }) => path.includes(id) && supervised && !stopping)
        ? 200
        : 404,
    );
  }

  /** What the last look said of a workload, as "Held Forgotten Brake". */
  stateOf({ id }: { id: string }): string | undefined {
    const status = this.lastLook?.ledger.owners[`${this.scheduler.name}/${id}`]?.statuses[0];
    return status && `${status.phase} ${status.reason} ${status.because}`;
  }
}
