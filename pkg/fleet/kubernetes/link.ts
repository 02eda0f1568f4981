import type { Clock } from '../../model/clock.ts';
import type { Ledger } from '../../model/ledger.ts';
import { ownerKey } from '../../model/owner.ts';
import type { OperatorCommand } from '../../reconcile/object-commands.ts';
import type { StoreCommands } from '../../reconcile/store-commands.ts';
import { inKubectl } from '../../report/advice.ts';
import type { Condition, Leak, NodeReport } from '../../report/objects.ts';
import { type Listing, nodeKey, wantedLeaks } from '../leak-objects.ts';
import type { Heartbeat } from '../node-report.ts';
import { STOPPED } from '../node-state.ts';
import { isRefusal, Refused } from '../refused.ts';
import type { Link, LinkOptions } from '../store.ts';
import { type Following, inTwo } from '../watcher.ts';
import type { ObjectApi, Stored } from './api.ts';
import { recordEvents } from './events.ts';
import { writerOf } from './managers.ts';
import { commandIn, Mirror } from './mirror.ts';
import { markOf } from './nodes.ts';
import { PortWarnings } from './port-warnings.ts';
import { shareOfLeak, shareOfReport } from './stored-ledger.ts';

/** While a hold is in force, `spec.hold` is left out, so that setting it to false is a change. */
const unedited = (leak: Leak): Leak => ({
  ...leak,
  spec: { ...leak.spec, approved: false, hold: leak.status.hold ? undefined : false },
});

/** One node's NodeReport and Leak objects. Operators give their commands by editing the specs. */
export class ObjectLink implements Link {
  readonly #options: LinkOptions;
  readonly #clock: Clock;
  readonly #leaks: Mirror<Leak>;
  readonly #reports: Mirror<NodeReport>;
  readonly #listing: Listing;
  readonly #portWarnings: PortWarnings;

  constructor(api: ObjectApi, options: LinkOptions, clock: Clock) {
    const node = nodeKey(options.node);
    this.#options = options;
    this.#clock = clock;
    this.#leaks = new Mirror(api, { kind: 'Leak', node });
    this.#reports = new Mirror(api, { kind: 'NodeReport', node });
    this.#portWarnings = new PortWarnings(api, options.node);
    this.#listing = {
      most: options.maxObjects,
      commandsFor: (leak, id) => inKubectl(leak, node, id),
      fit: (leaks) => leaks.map(unedited),
      isPinned: ({ metadata }) => {
        const { approved, hold } = this.#leaks.objects.get(metadata.name)?.spec ?? {};
        return approved === true || hold === true;
      },
    };
  }

  follow(following: Following): void {
    const [leaks, reports] = inTwo(following);
    void this.#leaks.follow(leaks);
    void this.#reports.follow(reports);
  }

  commands(): StoreCommands {
    if (!this.#isListed) return {};
    const all = [...this.#leaks.objects.values(), ...this.#reports.objects.values()];
    return { objects: all.filter(({ spec }) => spec.node === this.#options.node).map(commandOn) };
  }

  get #isListed(): boolean {
    return this.#leaks.listed && this.#reports.listed;
  }

  /** A refused object holds up no other. */
  async publish(ledger: Ledger | undefined, heartbeat: Heartbeat, stop: AbortSignal): Promise<Refused | undefined> {
    let refusal: Refused | undefined;
    for (const write of this.#isListed ? this.#writes(ledger, heartbeat) : []) {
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

  async signOff(): Promise<void> {
    const present = this.#reports.objects.get(nodeKey(this.#options.node));
    if (!present?.status || markOf(present)) return;
    const stopped: Condition = {
      type: 'Ready',
      status: 'False',
      reason: STOPPED,
      message: 'the agent was stopped, and no agent has ended a pass on this node since',
      lastTransitionTime: new Date(this.#clock.wall()).toISOString(),
    };
    await this.#reports.setStatus(present, { ...present.status, conditions: [stopped] });
  }

  #writes(ledger: Ledger | undefined, heartbeat: Heartbeat): (() => Promise<unknown>)[] {
    const { node, controller } = this.#options;
    const applied = ledger?.applied ?? {};
    const { leaks, unlisted } = ledger ? wantedLeaks(node, ledger, this.#listing) : { leaks: [] };
    const report = this.#report(ledger, unlisted, heartbeat);
    const names = new Set(leaks.map(({ metadata }) => metadata.name));
    const present = ledger ? [...this.#leaks.objects.values()] : [];
    const surplus = present.filter(({ metadata, spec }) => spec.node === node && !names.has(metadata.name));

    const ofReport = report ? [() => this.#reports.converge(report, applied)] : [];
    // Safety rule 6: a controller's report has the brake's count. If its term ends among these writes, the next leader
    // does not count again the leaks that it takes over, so the count is stored before them.
    const [first, last] = controller ? [ofReport, []] : [[], ofReport];
    // Deletions come before the other leaks, so that the cap holds at every moment.
    return [
      ...first,
      ...surplus.map((object) => () => this.#leaks.remove(object, applied)),
      ...leaks.map((leak) => async () => {
        const status = {
          ...leak.status,
          ledger: ledger && controller && shareOfLeak(controller.graceMs, ledger, leak),
        };
        const change = await this.#leaks.converge({ ...leak, status }, applied);
        if (change) await recordEvents(this.#leaks.api, change, new Date(this.#clock.wall()));
      }),
      ...last,
      ...(ledger ? this.#portWarnings.writes(ledger, this.#clock.wall()) : []),
    ];
  }

  #report(ledger: Ledger | undefined, unlisted: number | undefined, heartbeat: Heartbeat): NodeReport | undefined {
    const { node, controller } = this.#options;
    // A report without its share would erase the last leader's.
    if (controller && !ledger) return undefined;
    const report = heartbeat.report(ledger, unlisted, ledger && controller && shareOfReport(ledger));
    const present = this.#reports.objects.get(nodeKey(node));
    if (!present || !markOf(present) || present.status?.heartbeat !== report?.status.heartbeat) return report;
    // Only a new pass answers the controller's mark. An agent whose loop hangs must not undo it.
    heartbeat.expire();
    return undefined;
  }
}

function commandOn(object: Stored<Leak> | Stored<NodeReport>): OperatorCommand {
  const { name, uid, generation } = object.metadata;
  const command = { name, uid, generation, ...commandIn(object.spec) };
  if (object.kind === 'NodeReport') return { origins: { hold: writerOf(object, 'paused') }, ...command };
  const { reason, releases = [], firstSeen, observedGeneration = Infinity } = object.status ?? {};
  const isNewCommand = reason !== undefined && firstSeen !== undefined && generation > observedGeneration;
  const shown = isNewCommand ? { verdict: reason, releases, firstSeen } : undefined;
  const origins = { approved: writerOf(object, 'approved'), hold: writerOf(object, 'hold') };
  return { owner: ownerKey(object.spec.owner), shown, origins, ...command };
}
