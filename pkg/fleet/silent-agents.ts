import type { Clock } from '../model/clock.ts';
import type { Condition, NodeReport } from '../report/objects.ts';
import { Collection } from './collection.ts';
import { staleness } from './node-report.ts';
import { isRefusal, type Store, type Stored } from './store.ts';

const MISSED_HEARTBEATS = 3;
const USUAL_HEARTBEAT_S = 300;

/**
 * Marks the reports of agents that have fallen silent, and removes their objects once their node has long been gone.
 * Silence is timed on this process's clock, and only while its watch works: a node's clock may be wrong, and while the
 * store is down no agent can write.
 */
export class SilentAgents {
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #forgetAfterMs: number;
  readonly #reports: Collection<NodeReport>;
  #beats = new Map<string, { heartbeat: string | undefined; since: number }>();
  #watching = false;

  constructor(store: Store, clock: Clock, forgetAfterMs: number) {
    this.#store = store;
    this.#clock = clock;
    this.#forgetAfterMs = forgetAfterMs;
    this.#reports = new Collection(store, { kind: 'NodeReport' });
  }

  watch(stop: AbortSignal): void {
    const failed = (): void => {
      this.#watching = false;
      this.#beats.clear();
    };
    void this.#reports.follow(this.#clock, () => (this.#watching = true), failed, stop);
  }

  /** The last count of leaks of each node whose report is stale. */
  get lastCounts(): Map<string, number> {
    const stale = [...this.#reports.objects.values()].filter(staleness);
    return new Map(stale.map(({ metadata, status }) => [metadata.name, status?.counts?.leaks ?? 0]));
  }

  async check(): Promise<void> {
    if (!this.#watching) return;
    const now = this.#clock.monotonic();
    const reports = [...this.#reports.objects.values()];
    this.#beats = new Map(
      reports.map(({ metadata: { uid }, status }) => {
        const last = this.#beats.get(uid);
        return [
          uid,
          last && last.heartbeat === status?.heartbeat ? last : { heartbeat: status?.heartbeat, since: now },
        ];
      }),
    );
    for (const report of reports) {
      const silentMs = now - (this.#beats.get(report.metadata.uid)?.since ?? now);
      const allowedMs = MISSED_HEARTBEATS * (report.status?.heartbeatSeconds ?? USUAL_HEARTBEAT_S) * 1000;
      if (silentMs <= allowedMs && !staleness(report)) continue;
      // A conflict means that the agent has just written its report.
      await this.#settle(report).catch((error: unknown) => {
        if (!isRefusal(error, 'not-found', 'conflict')) throw error;
      });
    }
  }

  async #settle(report: Stored<NodeReport>): Promise<void> {
    const reason = (await this.#store.hasNode(report.spec.node)) ? 'AgentSilent' : 'NodeGone';
    const marked = staleness(report);
    if (marked?.reason !== reason) return this.#mark(report, reason);
    if (reason === 'AgentSilent' || this.#clock.wall() - Date.parse(marked.lastTransitionTime) < this.#forgetAfterMs)
      return;
    await this.#store.deleteLeaksOf(report.metadata.name);
    await this.#store.delete(report);
    this.#reports.forget(report);
  }

  async #mark(report: Stored<NodeReport>, reason: string): Promise<void> {
    const next =
      reason === 'NodeGone'
        ? 'The cluster has no Node of that name, so its objects will be deleted after --forget-after.'
        : `Find the agent with \`kubectl get pods -A --field-selector spec.nodeName=${report.spec.node}\`.`;
    const message = `the agent on ${report.spec.node} has not reported since ${report.status?.heartbeat ?? 'it started'}. ${next}`;
    const common = { reason, message, lastTransitionTime: new Date(this.#clock.wall()).toISOString() };
    const conditions: Condition[] = [
      { type: 'Ready', status: 'False', ...common },
      { type: 'Stale', status: 'True', ...common },
    ];
    this.#reports.keep(
      await this.#store.setStatus<NodeReport>({ ...report, status: { ...report.status, conditions } }),
    );
  }
}
