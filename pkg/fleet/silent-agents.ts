import type { Clock } from '../model/clock.ts';
import type { Condition } from '../report/objects.ts';
import { allowedSilenceMs, isOutdated, type NodeState } from './node-state.ts';
import { isRefusal } from './refused.ts';
import { repeat } from './repeat.ts';
import type { Store } from './store.ts';

/** An agent that runs has written its report again long before this. */
const WITHOUT_REPORT_MS = 60_000;

export interface Upkeep {
  readonly store: Store;
  /** Undefined while the store cannot be followed. */
  readonly nodes: () => readonly NodeState[] | undefined;
  /** Grows whenever the watch fails. */
  readonly outages: () => number;
  readonly clock: Clock;
  readonly log: { warn(message: string): void };
}

interface Options extends Upkeep {
  readonly intervalMs: number;
  readonly forgetAfterMs: number;
}

/**
 * Marks the reports of agents that have fallen silent, and removes them once their node has long been gone.
 * Silence is timed on this process's clock, and only while its watch works: a node's clock may be wrong, and while the
 * store is down no agent can write.
 */
export async function markSilentAgents(options: Options, stop: AbortSignal): Promise<void> {
  const { clock, intervalMs, log } = options;
  /** When each heartbeat was first seen, since the last outage. */
  let seenAt = new Map<string, number>();
  const beatOf = ({ key, beat = '' }: NodeState): string => `${options.outages()} ${key} ${beat}`;

  const check = async (): Promise<void> => {
    const [now, all] = [clock.monotonic(), options.nodes() ?? []];
    seenAt = new Map(all.map(beatOf).map((beat) => [beat, seenAt.get(beat) ?? now]));
    const failures: unknown[] = [];
    for (const node of all) {
      const silentMs = now - (seenAt.get(beatOf(node)) ?? now);
      if (silentMs <= (node.beat === undefined ? WITHOUT_REPORT_MS : allowedSilenceMs(node)) && !isOutdated(node))
        continue;
      // A conflict means that the agent has just written its report. A report that cannot be marked holds up no other.
      await settle(node, options).catch((error: unknown) => {
        if (!isRefusal(error, 'not-found', 'conflict')) failures.push(error);
      });
    }
    if (failures.length > 0) throw failures[0];
  };
  await repeat(
    clock,
    intervalMs,
    check,
    (error) => log.warn(`cannot mark the reports of silent agents as stale: ${error}`),
    stop,
  );
}

async function settle(node: NodeState, { store, clock, forgetAfterMs }: Options): Promise<unknown> {
  if (node.beat === undefined) return store.forget(node);
  const reason = (await store.hasNode(node)) ? 'AgentSilent' : 'NodeGone';
  if (node.stale?.reason !== reason) return store.mark(node, stale(node, reason, store, clock.wall()));
  const isRecent = clock.wall() - Date.parse(node.stale.lastTransitionTime) < forgetAfterMs;
  return reason === 'NodeGone' && !isRecent ? store.forget(node) : undefined;
}

function stale(node: NodeState, reason: string, { hints }: Store, wallMs: number): Condition {
  const next =
    reason === 'NodeGone'
      ? 'The cluster has no such node, so its report will be deleted after --forget-after.'
      : `Find the agent with \`${hints.findAgent(node)}\`.`;
  const message = `the agent on ${node.name} has not reported since ${node.report?.status.heartbeat ?? 'it started'}. ${next}`;
  return { type: 'Stale', status: 'True', reason, message, lastTransitionTime: new Date(wallMs).toISOString() };
}

/** The last count of leaks of each node whose report is stale. */
export const staleCounts = (nodes: readonly NodeState[] = []): Map<string, number> =>
  new Map(
    nodes.flatMap(({ key, stale, report }) =>
      stale ? [[report?.metadata.name ?? key, report?.status.counts.leaks ?? 0]] : [],
    ),
  );
