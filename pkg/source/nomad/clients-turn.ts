// Safety rule 12: a running client removes a stopped allocation's network and volumes itself, and is given time for it.
import type { NomadVolumePath } from './csi-layout.ts';
import { hasPoststop } from './shutdown.ts';
import type { Facts } from './verdict.ts';

/** The CNI plugins, the sandbox and the CSI calls have no deadline in common. */
const CLEAR_UP_MS = 60_000;
/** Without its record, its shutdown delay is not known. */
const UNKNOWN_SHUTDOWN_MS = 5 * 60_000;

/**
 * An orderly stop removes each task's helpers first. The network namespace and the volumes stay for the poststop tasks,
 * and the directory goes last. A client that has lost an allocation leaves its driver's helpers behind.
 */
function looksHalfStopped({ holding }: Facts): boolean {
  const { resources, helpers, helpersElsewhere, namespaces, hasDirectory, unlessRunning } = holding;
  const hasNetwork = namespaces.some(({ inode, processes }) => inode ?? processes[0]);
  // When its liveness is unknown, its volumes are Held in any case.
  const hasVolume =
    unlessRunning?.is !== 'unknown' && resources.some((one) => (one as Partial<NomadVolumePath>).mounted);
  const isTidy = [...helpers, ...helpersElsewhere].every(({ role }) => role === 'logmon');
  return hasDirectory && isTidy && (hasNetwork || hasVolume);
}

/** For an allocation with no running task: the client may yet start its poststop task, which needs what is left. */
export function awaitsPoststop(facts: Facts): boolean {
  const { ended, shutdown } = facts.memo.last ?? {};
  return !ended && shutdown !== undefined && hasPoststop(shutdown) && looksHalfStopped(facts);
}

/** For an allocation with no running task: how long the client may still need. Undefined when it has let go. */
export function clientsTurnMs(facts: Facts): number | undefined {
  const { ended, drivers, shutdown } = facts.memo.last ?? {};
  if (!facts.client.agent || !looksHalfStopped(facts)) return undefined;
  // A failed restore ends an allocation without a task's exit, and nothing more follows it.
  if (ended) return drivers?.length === 0 ? CLEAR_UP_MS : undefined;
  if (!shutdown) return UNKNOWN_SHUTDOWN_MS;
  // A client that was restarted during a stop waits out the whole shutdown delay again.
  return CLEAR_UP_MS + (hasPoststop(shutdown) ? shutdown.budgetMs : 0);
}
