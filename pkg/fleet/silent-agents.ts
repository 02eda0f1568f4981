import { type Clock, pause } from '../model/clock.ts';
import { messageOf } from '../model/verdict.ts';
import type { Condition, NodeReport } from '../report/objects.ts';
import type { Collection } from './collection.ts';
import { staleness } from './node-report.ts';
import { isRefusal, type Stored } from './store.ts';

const MISSED_HEARTBEATS = 3;
const USUAL_HEARTBEAT_S = 300;

interface Options {
  readonly clock: Clock;
  readonly intervalMs: number;
  readonly forgetAfterMs: number;
  readonly log: { warn(message: string): void };
}

const beatOf = ({ metadata, status }: Stored<NodeReport>): string => `${metadata.uid} ${status?.heartbeat ?? ''}`;

/**
 * Marks the reports of agents that have fallen silent, and removes their objects once their node has long been gone.
 * Silence is timed on this process's clock, and only while its watch works: a node's clock may be wrong, and while the
 * store is down no agent can write.
 */
export async function markSilentAgents(
  reports: Collection<NodeReport>,
  options: Options,
  stop: AbortSignal,
): Promise<void> {
  const { clock, intervalMs, log } = options;
  /** When each report's heartbeat was first seen, by UID and heartbeat. Undefined while the watch fails. */
  let seenAt: Map<string, number> | undefined;
  void reports.follow(
    clock,
    () => (seenAt ??= new Map()),
    () => (seenAt = undefined),
    stop,
  );

  const check = async (): Promise<void> => {
    if (!seenAt) return;
    const [now, all] = [clock.monotonic(), [...reports.objects.values()]];
    seenAt = new Map(all.map(beatOf).map((beat) => [beat, seenAt?.get(beat) ?? now]));
    const silentMs = (report: Stored<NodeReport>): number => now - (seenAt?.get(beatOf(report)) ?? now);
    for (const report of all) {
      const allowedMs = MISSED_HEARTBEATS * (report.status?.heartbeatSeconds ?? USUAL_HEARTBEAT_S) * 1000;
      if (silentMs(report) <= allowedMs && !staleness(report)) continue;
      // A conflict means that the agent has just written its report.
      await settle(report, reports, options).catch((error: unknown) => {
        if (!isRefusal(error, 'not-found', 'conflict')) throw error;
      });
    }
  };
  for (let last: unknown; !stop.aborted; await pause(clock, intervalMs)) {
    const error = await check().catch(messageOf);
    if (error && !last) log.warn(`cannot mark the reports of silent agents as stale: ${error}`);
    last = error;
  }
}

async function settle(report: Stored<NodeReport>, reports: Collection<NodeReport>, options: Options): Promise<void> {
  const { clock, forgetAfterMs } = options;
  const reason = (await reports.store.hasNode(report.spec.node)) ? 'AgentSilent' : 'NodeGone';
  const marked = staleness(report);
  if (marked?.reason !== reason) {
    await reports.setStatus(report, { ...report.status, conditions: stale(report, reason, clock.wall()) });
  } else if (reason === 'NodeGone' && !(clock.wall() - Date.parse(marked.lastTransitionTime) < forgetAfterMs)) {
    await reports.store.deleteLeaksOf(report.metadata.name);
    await reports.delete(report);
  }
}

function stale({ spec, status }: Stored<NodeReport>, reason: string, wallMs: number): Condition[] {
  const next =
    reason === 'NodeGone'
      ? 'The cluster has no Node of that name, so its objects will be deleted after --forget-after.'
      : `Find the agent with \`kubectl get pods -A --field-selector spec.nodeName=${spec.node}\`.`;
  const message = `the agent on ${spec.node} has not reported since ${status?.heartbeat ?? 'it started'}. ${next}`;
  const common = { reason, message, lastTransitionTime: new Date(wallMs).toISOString() };
  return [
    { type: 'Ready', status: 'False', ...common },
    { type: 'Stale', status: 'True', ...common },
  ];
}

/** The last count of leaks of each node whose report is stale. */
export function staleCounts(reports: Collection<NodeReport>): Map<string, number> {
  const marked = [...reports.objects.values()].filter(staleness);
  return new Map(marked.map(({ metadata, status }) => [metadata.name, status?.counts?.leaks ?? 0]));
}
