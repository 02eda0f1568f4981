import type { Logger } from 'pino';
import { type Clock, pause } from '../model/clock.ts';
import type { FleetControl } from '../model/fleet.ts';
import { EMPTY_LEDGER, type Ledger } from '../model/ledger.ts';
import { Blind, messageOf } from '../model/verdict.ts';
import type { Listener } from '../reconcile/reconciler.ts';
import { isBehind, type StoreCommands } from '../reconcile/store-commands.ts';
import { WakeTimer } from '../reconcile/wake-timer.ts';
import { Heartbeat } from './node-report.ts';
import type { Link, LinkOptions, Store } from './store.ts';
import type { Following } from './watcher.ts';

/** The least time between two rounds of writes. It also limits the writes when another program edits the objects. */
const PACE_MS = 500;
const MAX_RETRY_MS = 30_000;
/** A server is slowest when a whole fleet starts. One that is down fails at once, and is not waited for. */
const FIRST_READ_MS = 10_000;
const COMMAND_DELAY_MS = 200;
const SIGN_OFF_MS = 2000;
const IDLE_MS = 3600_000;

const REPORTS = {
  failing: 'reports do not reach the cluster, but passes continue',
  working: 'reports reach the cluster again',
};
const CONTROL = {
  failing: "the fleet's pause and brake cannot be read, so their last known state stays in force",
  working: "the fleet's pause and brake can be read again",
};
/** What each part's trouble means to an operator. */
const PARTS = { commands: REPORTS, writes: REPORTS, control: CONTROL };
type Part = keyof typeof PARTS;

/** Keeps the store's copy of one node in step with the ledger, and reads the commands that operators give there. */
export class Reporter {
  readonly #store: Store;
  readonly #link: Link;
  readonly #clock: Clock;
  readonly #log: Pick<Logger, 'info' | 'warn'>;
  readonly #heartbeat: Heartbeat;
  readonly #timer: WakeTimer;
  #ledger: Ledger | undefined;
  #control: (() => FleetControl | undefined) | undefined;
  #publishing: Promise<unknown> = Promise.resolve();
  readonly #failing = new Set<Part>();

  constructor(store: Store, options: LinkOptions, clock: Clock, log: Pick<Logger, 'info' | 'warn'>) {
    this.#store = store;
    this.#link = store.link(options, clock);
    this.#clock = clock;
    this.#log = log;
    this.#heartbeat = new Heartbeat(options);
    this.#timer = new WakeTimer(clock);
  }

  readonly listener: Listener = {
    commanded: (_, ledger) => this.#show(ledger),
    planned: ({ ledger }) => this.#show(ledger),
    passed: (result) => {
      this.#heartbeat.passed(result, this.#clock.wall());
      this.#timer.wake(0);
    },
  };

  /** Undefined until it has been read. */
  readonly control = (): FleetControl | undefined => this.#control?.();

  readonly commands = (): StoreCommands => ({ control: this.control(), ...this.#link.commands() });

  /** Whether what operators write in the store reaches this node at present. */
  get isFollowing(): boolean {
    return this.control() !== undefined && !this.#failing.has('control') && !this.#failing.has('commands');
  }

  /**
   * Runs until `stop`. The first pass waits for this to resolve, a few seconds at most, so that it knows the holds
   * and the pause that were set while no agent ran.
   * @param passes is woken when the store has a command that the ledger has not applied
   */
  start(passes: WakeTimer, stop: AbortSignal): Promise<void> {
    stop.addEventListener('abort', () => this.#timer.wake(0), { once: true });
    void this.#run(stop);
    return new Promise((started) => {
      this.#clock.after(FIRST_READ_MS, started);
      const unread = new Set<Part>(['commands', 'control']);
      const following = (part: Part): Following => ({
        clock: this.#clock,
        stop,
        changed: (trouble) => {
          const isBusy = trouble instanceof Blind && trouble.reason === 'RateLimited';
          if (!isBusy && unread.delete(part) && unread.size === 0) started();
          this.#note(part, trouble, stop);
          if (isBehind(this.#ledger ?? EMPTY_LEDGER, this.commands())) passes.wake(COMMAND_DELAY_MS);
          this.#timer.wake(0);
        },
      });
      this.#control = this.#store.followControl(following('control'));
      this.#link.follow(following('commands'));
    });
  }

  /** Waits for `stop`, and makes the report say so. It gives up soon, since the controller marks a silent agent too. */
  async signOff(stop: AbortSignal): Promise<void> {
    if (!stop.aborted) await new Promise((stopped) => stop.addEventListener('abort', stopped, { once: true }));
    const written = this.#publishing.then(() => this.#link.signOff?.()).catch(() => undefined);
    await Promise.race([written, pause(this.#clock, SIGN_OFF_MS)]);
  }

  #show(ledger: Ledger): void {
    this.#ledger = ledger;
    this.#timer.wake(0);
  }

  async #run(stop: AbortSignal): Promise<void> {
    let failures = 0;
    while (!stop.aborted) {
      this.#publishing = this.#link.publish(this.#ledger, this.#heartbeat, stop).catch((error: unknown) => error);
      const failure = await this.#publishing;
      this.#note('writes', failure, stop);
      failures = failure === undefined ? 0 : failures + 1;
      // Agents that failed together do not try again together.
      const share = failures === 0 ? 1 : 1 - this.#clock.random() / 2;
      await pause(this.#clock, Math.min(MAX_RETRY_MS, PACE_MS * 2 ** failures) * share);
      if (failures === 0) await this.#timer.sleep(IDLE_MS);
    }
  }

  /** Logs trouble when it begins and when it ends. */
  #note(part: Part, trouble: unknown, stop: AbortSignal): void {
    if (stop.aborted) return;
    const isFailing = (): boolean => [...this.#failing].some((other) => PARTS[other] === PARTS[part]);
    const wasFailing = isFailing();
    if (trouble === undefined) this.#failing.delete(part);
    else this.#failing.add(part);
    if (wasFailing && !isFailing()) this.#log.info(PARTS[part].working);
    if (!wasFailing && isFailing()) this.#log.warn(`${PARTS[part].failing}: ${messageOf(trouble)}`);
  }
}
