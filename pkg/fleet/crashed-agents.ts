import { CRASHED } from './node-state.ts';
import { isRefusal } from './refused.ts';
import { repeat } from './repeat.ts';
import type { Upkeep } from './silent-agents.ts';

/** Marks the report of an agent that has crashed, long before its silence would show. The agent's next pass undoes it. */
export async function markCrashedAgents(
  { store, nodes, clock, log, intervalMs }: Upkeep & { readonly intervalMs: number },
  stop: AbortSignal,
): Promise<void> {
  if (!store.crashedAgents) return;
  const check = async (): Promise<void> => {
    // The reports are read first, so that the mark is a conflict for one that a new agent writes meanwhile.
    const unmarked = nodes()?.filter(({ report, stale, isController }) => report && !stale && !isController) ?? [];
    const crashed = unmarked.length > 0 ? await store.crashedAgents?.() : undefined;
    const lastTransitionTime = new Date(clock.wall()).toISOString();
    for (const node of unmarked) {
      const message = crashed?.get(node.name);
      if (message === undefined) continue;
      try {
        await store.mark(node, { type: 'Stale', status: 'True', reason: CRASHED, message, lastTransitionTime });
      } catch (error) {
        if (!isRefusal(error, 'not-found', 'conflict')) throw error;
      }
    }
  };
  const failed = (error: string): void => log.warn(`a crashed agent will show only by its silence: ${error}`);
  await repeat(clock, intervalMs, check, failed, stop);
}
