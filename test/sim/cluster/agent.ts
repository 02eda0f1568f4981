import { Reporter } from '../../../pkg/fleet/reporter.ts';
import type { Clock } from '../../../pkg/model/clock.ts';
import { EMPTY_LEDGER, type Entry, type Ledger, type Status } from '../../../pkg/model/ledger.ts';
import { withControl } from '../../../pkg/reconcile/fleet-control.ts';
import type { PassResult } from '../../../pkg/reconcile/source-planner.ts';
import { WakeTimer } from '../../../pkg/reconcile/wake-timer.ts';
import { EPOCH } from '../servers.ts';
import { QUIET, REPORTING } from '../world.ts';
import type { Cluster } from './cluster.ts';

export const MAX_OBJECTS = 2;
const INTERVAL_MS = 30_000;
/** A hold is in the agent's objects this long after its pass, at the latest. */
const REPORTED_MS = 2000;

/** A node's agent as the controller meets it: the production reporter, on a ledger that the history writes. */
export class ReportingAgent {
  isBlind = false;
  /** For the oracle: since when its pause has been in its report. */
  pausedSince = Infinity;
  /** What the store keeps its report under. */
  readonly key: string;
  readonly #cluster: Cluster;
  readonly #reporter: Reporter;
  readonly #stop = new AbortController();
  readonly #entries = new Map<string, Entry>();
  /** The allocations whose hold has reached the objects, and "paused". */
  readonly #reported = new Set<string>();
  #paused = false;
  #ledger = EMPTY_LEDGER;

  constructor(cluster: Cluster, node: string, nodeId: string) {
    const { time, random, store, heartbeatMs } = cluster;
    const clock: Clock = {
      wall: () => EPOCH + time.now,
      monotonic: () => time.now,
      after: (ms, fire) => time.after(ms, fire),
      random,
    };
    const options = { ...REPORTING, node, nodeId, heartbeatMs, sources: ['nomad'], maxObjects: MAX_OBJECTS };
    this.key = store.name === 'nomad' ? nodeId : node;
    this.#cluster = cluster;
    this.#reporter = new Reporter(store, options, clock, QUIET);
    void this.#reporter.start(new WakeTimer(clock), this.#stop.signal);
    const loop = () => this.#stop.signal.aborted || (this.#pass(), time.after(INTERVAL_MS, loop));
    loop();
  }

  /** For the oracle. */
  holds(id: string): boolean {
    return this.#reported.has(id) || this.#reported.has('paused');
  }

  /** Shows a leak, which is Held unless `shown` says otherwise. */
  show(id: string, because: string, shown: Partial<Status> = {}): void {
    const since = new Date(EPOCH + this.#cluster.time.now).toISOString();
    const facts = { reason: 'Forgotten', message: '', firstSeen: since, since, resources: [], shadows: [] };
    const status: Status = { phase: 'Held', because, ...facts, ...shown };
    const entry = { owner: { source: 'nomad', id }, hold: because === 'OperatorHold', statuses: [status] };
    this.#entries.set(id, entry);
    this.#pass();
    if (status.phase === 'Held') this.#countSoon(id, () => this.#entries.get(id) === entry);
  }

  release(id: string): void {
    this.#entries.delete(id);
    this.#reported.delete(id);
    this.#pass();
  }

  pause(paused: boolean): void {
    this.#paused = paused;
    this.#reported.delete('paused');
    this.#pass();
    this.pausedSince = paused && this.isRunning ? this.#cluster.time.now + REPORTED_MS : Infinity;
    this.#countSoon('paused', () => this.#paused);
  }

  /** A running allocation turns Forgotten on its node, and counts for the brake for 10 min. */
  forgets(id: string): void {
    this.#pass();
    const turn = { source: 'nomad', key: `nomad/${id}`, at: this.#cluster.time.now };
    this.#ledger = { ...this.#ledger, forgotten: [...this.#ledger.forgotten, turn] };
    this.#pass();
  }

  get isRunning(): boolean {
    return !this.#stop.signal.aborted;
  }

  /** Its objects stay as they are. */
  crash(): void {
    this.#stop.abort();
  }

  #countSoon(key: string, isStillSo: () => boolean): void {
    const cluster = this.#cluster;
    cluster.time.after(
      REPORTED_MS,
      () => isStillSo() && this.isRunning && cluster.change(() => this.#reported.add(key)),
    );
  }

  #pass(): void {
    const owners = Object.fromEntries([...this.#entries].map(([id, entry]) => [`nomad/${id}`, entry]));
    const forgotten = this.#ledger.forgotten.filter(({ at }) => this.#cluster.time.now - at <= 600_000);
    const own: Ledger = { ...this.#ledger, paused: this.#paused, owners, forgotten };
    const { ledger } = withControl(own, this.#reporter.commands().control);
    this.#ledger = ledger;
    const passResult = { ledger, answers: [] } as unknown as PassResult;
    this.#reporter.listener.planned!(passResult);
    this.#reporter.listener.passed!(this.isBlind ? new Error('blind') : passResult, 0);
  }
}
