import type { Clock } from '../../model/clock.ts';
import type { SentCommand } from '../../model/fleet.ts';
import { EMPTY_LEDGER, type Ledger } from '../../model/ledger.ts';
import { stampOf } from '../../reconcile/stamp.ts';
import type { StoreCommands } from '../../reconcile/store-commands.ts';
import { withFleet } from '../../report/advice.ts';
import type { Leak } from '../../report/objects.ts';
import { wantedLeaks } from '../leak-objects.ts';
import type { Heartbeat } from '../node-report.ts';
import { isRefusal } from '../refused.ts';
import type { Link, LinkOptions } from '../store.ts';
import type { Following } from '../watcher.ts';
import { followVariable } from './follow.ts';
import { decodeCommands, encode, type ReportItems } from './formats.ts';
import { PATHS } from './paths.ts';
import { type Listed, MAX_BYTES, type Variables } from './variables.ts';

/** The rest is for the report itself, whose messages are clipped. */
const ROOM_FOR_LEAKS = MAX_BYTES - 16 * 1024;
/** When not all fits, more leaks are worth more than all the resources of a few. `brief` still counts them all. */
const FEW_RESOURCES = 10;
/** How often an agent with nothing to write checks that the store still has its report. */
const CHECK_MS = 60_000;

const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

function fit(leaks: readonly Leak[]): Leak[] {
  if (bytesOf(leaks) <= ROOM_FOR_LEAKS) return [...leaks];
  let used = 1;
  return leaks
    .map((leak) => ({ ...leak, status: { ...leak.status, resources: leak.status.resources.slice(0, FEW_RESOURCES) } }))
    .filter((leak) => (used += bytesOf(leak) + 1) <= ROOM_FOR_LEAKS);
}

interface Written {
  readonly text: string;
  readonly path: string;
  readonly index: number;
  checkedAt: number;
}

/** One node's report, which the agent writes and only lists, and its list of commands, which it only reads. */
export class VariableLink implements Link {
  readonly #variables: Variables;
  readonly #options: LinkOptions;
  readonly #clock: Clock;
  #following: Following | undefined;
  #watch: { key: string; sent: () => SentCommand[] | undefined; end: AbortController } | undefined;
  #written: Written | undefined;
  #wasListed = true;
  #isCreated = false;

  constructor(variables: Variables, options: LinkOptions, clock: Clock) {
    this.#variables = variables;
    this.#options = options;
    this.#clock = clock;
  }

  follow(following: Following): void {
    this.#following = following;
    const key = this.#keyFor(this.#options.nodeId);
    if (key === undefined) following.changed();
    else this.#followList(key);
  }

  commands(): StoreCommands {
    return { sent: this.#watch?.sent() };
  }

  async publish(ledger: Ledger | undefined, heartbeat: Heartbeat, stop: AbortSignal): Promise<undefined> {
    const { node, maxObjects: most } = this.#options;
    const known = ledger ?? EMPTY_LEDGER;
    const { leaks, unlisted } = wantedLeaks(node, known, { most, fit, commandsFor: (_, id) => withFleet(node, id) });
    const report = heartbeat.report(known, unlisted);
    // A report without the ledger would erase the holds that the last one showed. So this agent falls silent.
    if (!report || !ledger) return;
    const key = this.#keyFor(report.status.nodeId);
    if (key === undefined) throw new Error('the Nomad client has no node ID yet');
    // A client that is wiped gets a new ID.
    if (key !== this.#watch?.key) this.#followList(key);

    const taken = this.#watch?.sent()?.findLast(({ id }) => ledger.taken?.includes(id))?.id;
    const items = encode({ report, leaks, stamp: stampOf(ledger), taken } satisfies ReportItems);
    const text = JSON.stringify(items);
    if (text === this.#written?.text) {
      // Only a new pass brings the report back. An agent whose loop hangs must not look alive.
      if (await this.#isLost(this.#written, stop)) heartbeat.expire();
      return;
    }
    // After an error, the store may have either text.
    this.#written = undefined;
    const { path, index } = await this.#variables.write({ path: PATHS.reports + key, items }, stop);
    this.#written = { text, path, index, checkedAt: this.#clock.monotonic() };
    await this.#create(stop);
  }

  /** Whether the report was purged, or a restored snapshot has brought back an older one. */
  async #isLost(written: Written, stop: AbortSignal): Promise<boolean> {
    if (this.#clock.monotonic() - written.checkedAt < CHECK_MS) return false;
    const look = async (stale: boolean): Promise<{ index: number; own?: Listed }> => {
      const { index, listed } = await this.#variables.list({ prefix: written.path, stale }, stop);
      return { index, own: listed.find(({ path }) => path === written.path) };
    };
    // Any server may say that it is there. One that lacks it may only be behind, so then the leader is asked.
    const first = await look(this.#wasListed);
    const { index, own } = this.#wasListed && first.own?.index !== written.index ? await look(false) : first;
    written.checkedAt = this.#clock.monotonic();
    // A token that may not list it never sees it, and that must not cost a write each time.
    const isPurged = !own && this.#wasListed;
    this.#wasListed = own !== undefined;
    return isPurged || (own?.index ?? index) < written.index;
  }

  #keyFor(nodeId: string | undefined): string | undefined {
    return this.#options.controller ? this.#options.node : nodeId;
  }

  #followList(key: string): void {
    if (!this.#following) return;
    const { clock, changed, stop } = this.#following;
    this.#watch?.end.abort();
    const end = new AbortController();
    const following: Following = {
      clock,
      stop: AbortSignal.any([stop, end.signal]),
      changed(trouble) {
        if (!end.signal.aborted) changed(trouble);
      },
    };
    this.#watch = { key, end, sent: followVariable(this.#variables, PATHS.commands + key, decodeCommands, following) };
  }

  async #create(stop: AbortSignal): Promise<void> {
    if (this.#isCreated) return;
    const path = PATHS.created;
    if (!(await this.#variables.read({ path }, stop)).variable) {
      await this.#variables.write({ path, items: encode({}), cas: 0 }, stop).catch((error: unknown) => {
        if (!isRefusal(error, 'conflict')) throw error;
      });
    }
    this.#isCreated = true;
  }
}
