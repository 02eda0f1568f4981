import { Reporter } from '../../../pkg/fleet/reporter.ts';
import type { Clock } from '../../../pkg/model/clock.ts';
import { EMPTY_LEDGER, type Entry, type Ledger, type Status } from '../../../pkg/model/ledger.ts';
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
  readonly #cluster: Cluster;
  readonly #reporter: Reporter;
  readonly #stop = new AbortController();
  readonly #entries = new Map<string, Entry>();
  /** The allocations whose hold has reached the objects, and "paused". */
  readonly #reported = new Set<string>();
  #paused = false;

  constructor(cluster: Cluster, node: string) {
    const { time, api, random } = cluster;
    const clock: Clock = {
      wall: () => EPOCH + time.now,
      monotonic: () => time.now,
      after: (ms, fire) => time.after(ms, fire),
      random,
    };
    const options = { ...REPORTING, node, sources: ['nomad'], maxObjects: MAX_OBJECTS };
    this.#cluster = cluster;
    this.#reporter = new Reporter(
      api.store(async () => undefined),
      options,
      clock,
      QUIET,
    );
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
    this.#countSoon('paused', () => this.#paused);
  }

  /** Its objects stay as they are. */
  crash(): void {
    this.#stop.abort();
  }

  #countSoon(key: string, isStillSo: () => boolean): void {
    const cluster = this.#cluster;
    cluster.time.after(REPORTED_MS, () => isStillSo() && cluster.change(() => this.#reported.add(key)));
  }

  #pass(): void {
    const owners = Object.fromEntries([...this.#entries].map(([id, entry]) => [`nomad/${id}`, entry]));
    const ledger: Ledger = { ...EMPTY_LEDGER, paused: this.#paused, owners };
    const passResult = { ledger, answers: [] } as unknown as PassResult;
    this.#reporter.listener.planned!(passResult);
    this.#reporter.listener.passed!(this.isBlind ? new Error('blind') : passResult, 0);
  }
}
