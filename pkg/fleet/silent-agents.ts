import type { KubeClient } from '../source/kubernetes/client.ts';
import type { Clock } from '../model/clock.ts';
import { ask, Collection, isRefusal, type Stored } from './collection.ts';
import { staleness } from './node-report.ts';
import { API_VERSION, type Condition, LABELS, type NodeReport } from '../report/objects.ts';

const MISSED_HEARTBEATS = 3;
const USUAL_HEARTBEAT_S = 300;

/**
 * Marks the reports of agents that have fallen silent, and removes their objects once their node has long been gone.
 * Silence is timed on this process's clock, and only while its watch works: a node's clock may be wrong, and while the
 * API server is away no agent can write.
 */
export class SilentAgents {
  readonly #client: KubeClient;
  readonly #clock: Clock;
  readonly #forgetAfterMs: number;
  readonly #reports: Collection<NodeReport>;
  #beats = new Map<string, { heartbeat: string | undefined; since: number }>();
  #watching = false;

  constructor(client: KubeClient, clock: Clock, forgetAfterMs: number) {
    this.#client = client;
    this.#clock = clock;
    this.#forgetAfterMs = forgetAfterMs;
    this.#reports = new Collection(client, 'nodereports');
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
      // A conflict means that the agent has just spoken.
      await this.#settle(report).catch((error: unknown) => {
        if (!isRefusal(error, 404, 409)) throw error;
      });
    }
  }

  async #settle(report: Stored<NodeReport>): Promise<void> {
    const reason = (await this.#isNode(report.spec.node)) ? 'AgentSilent' : 'NodeGone';
    const marked = staleness(report);
    if (marked?.reason !== reason) return this.#mark(report, reason);
    if (reason === 'AgentSilent' || this.#clock.wall() - Date.parse(marked.lastTransitionTime) < this.#forgetAfterMs)
      return;
    const { name } = report.metadata;
    const leaks = `/apis/${API_VERSION}/leaks?labelSelector=${encodeURIComponent(`${LABELS.node}=${name}`)}`;
    await ask(this.#client, `delete the leaks of ${name}`, leaks, { method: 'DELETE', timeoutMs: 60_000 });
    await this.#reports.delete(report);
  }

  async #mark(report: Stored<NodeReport>, reason: string): Promise<void> {
    const node = reason === 'NodeGone' ? ', and the cluster has no Node of its name' : '';
    const message = `its agent has been silent since ${report.status?.heartbeat ?? 'it began'}${node}`;
    const common = { reason, message, lastTransitionTime: new Date(this.#clock.wall()).toISOString() };
    const conditions: Condition[] = [
      { type: 'Ready', status: 'False', ...common },
      { type: 'Stale', status: 'True', ...common },
    ];
    await this.#reports.setStatus(report, { ...report.status, conditions });
  }

  async #isNode(name: string): Promise<boolean> {
    try {
      await ask(this.#client, `read node ${name}`, `/api/v1/nodes/${encodeURIComponent(name)}`);
      return true;
    } catch (error) {
      if (isRefusal(error, 400, 404)) return false;
      throw error;
    }
  }
}
