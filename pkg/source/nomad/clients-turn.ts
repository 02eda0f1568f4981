// Safety rule 12: a running client removes a stopped allocation's network and volumes itself, and is given time for it.
import { isNetwork } from '../../model/resource.ts';
import type { AllocationOnHost } from './attribute.ts';
import type { Client } from './client.ts';
import type { Memo } from './memo.ts';
import { hasPoststop } from './shutdown.ts';

type Facts = { readonly onHost: AllocationOnHost; readonly memo: Memo; readonly client: Client };

/** The CNI plugins, the sandbox and the CSI calls have no deadline in common. */
const CLEAR_UP_MS = 60_000;
/** Without its record, its shutdown delay is not known. */
const UNKNOWN_SHUTDOWN_MS = 5 * 60_000;

/**
 * An orderly stop removes each task's helpers first. The network namespace and the volumes stay for the poststop tasks,
 * and the directory goes last. A client that has lost an allocation leaves its driver's helpers behind.
 */
function looksHalfStopped({ onHost }: Facts): boolean {
  const { resources, helpers, helpersElsewhere, namespaces, hasDirectory, unlessRunning } = onHost;
  if (!hasDirectory || [...helpers, ...helpersElsewhere].some(({ role }) => role !== 'logmon')) return false;
  if (namespaces.some(({ inode, processes }) => inode ?? processes[0])) return true;
  // Rules without a namespace will not be removed by the client. With unknown liveness, volumes are Held in any case.
  if (resources.some(isNetwork) || unlessRunning?.is === 'unknown') return false;
  return resources.some((one) => one.kind === 'csi-mount' && one.mounted);
}

/** For an allocation with no running task: the client may yet start its poststop task, which needs what is left. */
export function awaitsPoststop(facts: Facts): boolean {
  const { ended, shutdown } = facts.memo.last ?? {};
  return !ended && shutdown !== undefined && hasPoststop(shutdown) && looksHalfStopped(facts);
}

/** For an allocation with no running task: how long the client may still need. Undefined when it has released it. */
export function clientsTurnMs(facts: Facts): number | undefined {
  const { ended, endedInOrder, shutdown } = facts.memo.last ?? {};
  if (!facts.client.agent || !looksHalfStopped(facts)) return undefined;
  if (ended) return endedInOrder ? CLEAR_UP_MS : undefined;
  if (!shutdown) return UNKNOWN_SHUTDOWN_MS;
  // A client that was restarted during a stop waits out the whole shutdown delay again.
  return CLEAR_UP_MS + (hasPoststop(shutdown) ? shutdown.budgetMs : 0);
}
