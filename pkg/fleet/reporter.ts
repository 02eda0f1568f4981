import type { Logger } from 'pino';
import { type Clock, pause } from '../model/clock.ts';
import type { Ledger } from '../model/ledger.ts';
import { ownerKey } from '../model/owner.ts';
import { messageOf } from '../model/verdict.ts';
import { WakeTimer } from '../reconcile/wake-timer.ts';
import type { OperatorCommand } from '../reconcile/object-commands.ts';
import type { Listener } from '../reconcile/reconciler.ts';
import type { Leak, NodeReport } from '../report/objects.ts';
import { recordEvents } from './events.ts';
import { isApplied, Mirror, commandIn } from './mirror.ts';
import { Heartbeat, type Identity, staleness } from './node-report.ts';
import { nodeKey, wantedLeaks } from './leak-objects.ts';
import { isRefusal, Refused, type Store, type Stored } from './store.ts';

/** The least time between two rounds of writes. It also limits the writes when another program edits the objects. */
const PACE_MS = 500;
const MAX_RETRY_MS = 30_000;
const FIRST_LIST_MS = 3000;
const COMMAND_DELAY_MS = 200;
const IDLE_MS = 3600_000;

export interface ReporterOptions extends Identity {
  readonly maxObjects: number;
  /** For a ledger that has no disk: what of it each object is to carry. */
  readonly shares?: { ofLeak(ledger: Ledger, leak: Leak): string; ofReport(ledger: Ledger): string };
}

/** Keeps one node's objects in step with the ledger, and reads the commands that operators write on them. */
export class Reporter {
  readonly #options: ReporterOptions;
  readonly #clock: Clock;
  readonly #log: Pick<Logger, 'info' | 'warn'>;
  readonly #leaks: Mirror<Leak>;
  readonly #reports: Mirror<NodeReport>;
  readonly #heartbeat: Heartbeat;
  readonly #timer: WakeTimer;
  #ledger: Ledger | undefined;
  /** The watches and the round of writes that fail at present. */
  readonly #failing = new Set<object>();

  constructor(store: Store, options: ReporterOptions, clock: Clock, log: Pick<Logger, 'info' | 'warn'>) {
    this.#options = options;
    this.#clock = clock;
    this.#log = log;
    this.#leaks = new Mirror(store, { kind: 'Leak', node: nodeKey(options.node) });
    this.#reports = new Mirror(store, { kind: 'NodeReport', node: nodeKey(options.node) });
    this.#heartbeat = new Heartbeat(options);
    this.#timer = new WakeTimer(clock);
  }

  readonly listener: Listener = {
    planned: ({ ledger }) => {
      this.#ledger = ledger;
      this.#timer.wake(0);
    },
    passed: (result) => {
      this.#heartbeat.passed(result, this.#clock.wall());
      this.#timer.wake(0);
    },
  };

  /** Undefined until both kinds have been listed. */
  readonly commands = (): OperatorCommand[] | undefined => (this.#isListed ? this.#own().map(commandOn) : undefined);

  /**
   * Runs until `stop`. The first pass waits for this to resolve, a few seconds at most, so that it knows the holds
   * that were set while no agent ran.
   * @param passes is woken when an object has a command that the ledger has not applied
   */
  start(passes: WakeTimer, stop: AbortSignal): Promise<void> {
    stop.addEventListener('abort', () => this.#timer.wake(0), { once: true });
    void this.#run(stop);
    return new Promise((started) => {
      this.#clock.after(FIRST_LIST_MS, started);
      for (const collection of [this.#leaks, this.#reports]) {
        const changed = (): void => {
          this.#note(collection);
          if (!this.#isListed) return;
          started();
          if (this.#own().some((object) => !isApplied(object, this.#ledger?.applied ?? {})))
            passes.wake(COMMAND_DELAY_MS);
          this.#timer.wake(0);
        };
        const failed = (error: unknown): void => {
          started();
          this.#note(collection, error, stop);
        };
        void collection.follow(this.#clock, changed, failed, stop);
      }
    });
  }

  get #isListed(): boolean {
    return this.#leaks.listed && this.#reports.listed;
  }

  #own(): (Stored<Leak> | Stored<NodeReport>)[] {
    const all = [...this.#leaks.objects.values(), ...this.#reports.objects.values()];
    return all.filter(({ spec }) => spec.node === this.#options.node);
  }

  async #run(stop: AbortSignal): Promise<void> {
    let failures = 0;
    while (!stop.aborted) {
      const failure = this.#isListed ? await this.#sync(stop).catch((error: unknown) => error) : undefined;
      this.#note(this, failure, stop);
      failures = failure === undefined ? 0 : failures + 1;
      await pause(this.#clock, Math.min(MAX_RETRY_MS, PACE_MS * 2 ** failures));
      if (failures === 0) await this.#timer.sleep(IDLE_MS);
    }
  }

  /** One round. A refused object holds up no other; the first refusal is returned. */
  async #sync(stop: AbortSignal): Promise<Refused | undefined> {
    const { node, maxObjects, shares } = this.#options;
    const ledger = this.#ledger;
    const applied = ledger?.applied ?? {};
    const { leaks, unlisted } = ledger ? wantedLeaks(node, ledger, this.#leaks.objects, maxObjects) : { leaks: [] };
    const report = this.#report(ledger, unlisted);
    const names = new Set(leaks.map(({ metadata }) => metadata.name));
    const present = ledger ? [...this.#leaks.objects.values()] : [];
    const surplus = present.filter(({ metadata, spec }) => spec.node === node && !names.has(metadata.name));

    // Deletions come first, so that the cap holds at every moment.
    const writes: (() => Promise<unknown>)[] = [
      ...surplus.map((object) => () => this.#leaks.remove(object, applied)),
      ...leaks.map((leak) => async () => {
        const status = { ...leak.status, ledger: ledger && shares?.ofLeak(ledger, leak) };
        const change = await this.#leaks.converge({ ...leak, status }, applied);
        if (change) await recordEvents(this.#leaks.store, change, new Date(this.#clock.wall()));
      }),
      ...(report ? [() => this.#reports.converge(report, applied)] : []),
    ];
    let refusal: Refused | undefined;
    for (const write of writes) {
      try {
        if (!stop.aborted) await write();
      } catch (error) {
        if (!(error instanceof Refused)) throw error;
        // Someone else was first, and the watch will bring that change.
        if (!isRefusal(error, 'not-found', 'conflict')) refusal ??= error;
      }
    }
    return refusal;
  }

  #report(ledger: Ledger | undefined, unlisted: number | undefined): NodeReport | undefined {
    const { node, shares } = this.#options;
    // A report without its share would erase the last leader's.
    if (shares && !ledger) return undefined;
    const report = this.#heartbeat.report(ledger, unlisted, ledger && shares?.ofReport(ledger));
    const present = this.#reports.objects.get(nodeKey(node));
    if (!present || !staleness(present) || present.status?.heartbeat !== report?.status.heartbeat) return report;
    // Only a new pass answers the controller's mark. An agent whose loop hangs must not undo it.
    this.#heartbeat.expire();
    return undefined;
  }

  /** Logs trouble when it begins and when it ends. */
  #note(part: object, error?: unknown, stop?: AbortSignal): void {
    if (stop?.aborted) return;
    if (error === undefined) {
      if (this.#failing.delete(part) && this.#failing.size === 0) this.#log.info('reports reach the cluster again');
      return;
    }
    if (this.#failing.size === 0)
      this.#log.warn(`reports do not reach the cluster, but passes continue: ${messageOf(error)}`);
    this.#failing.add(part);
  }
}

function commandOn(object: Stored<Leak> | Stored<NodeReport>): OperatorCommand {
  const { name, uid, generation } = object.metadata;
  const command = { name, uid, generation, ...commandIn(object.spec) };
  if (object.kind === 'NodeReport') return command;
  const { reason, releases = [], firstSeen, observedGeneration = Infinity } = object.status ?? {};
  const isNewCommand = reason !== undefined && firstSeen !== undefined && generation > observedGeneration;
  const shown = isNewCommand ? { verdict: reason, releases, firstSeen } : undefined;
  return { ...command, owner: ownerKey(object.spec.owner), shown };
}
