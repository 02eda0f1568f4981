import type { Clock } from '../model/clock.ts';
import type { FleetControl } from '../model/fleet.ts';
import { messageOf } from '../model/verdict.ts';
import { keepFleetBrake } from './brake.ts';
import { markCrashedAgents } from './crashed-agents.ts';
import type { NodeState } from './node-state.ts';
import { markSilentAgents } from './silent-agents.ts';
import type { Store } from './store.ts';

interface Options {
  readonly store: Store;
  readonly control: () => FleetControl | undefined;
  readonly by: string;
  readonly clock: Clock;
  readonly log: { warn(message: string): void };
  readonly intervalMs: number;
  readonly forgetAfterMs: number;
}

/**
 * What the leading controller does with the agents' reports, until `stop`. Returns the reports as last read.
 * `current` gives none while they cannot be read.
 */
export function keepFleet(
  options: Options,
  stop: AbortSignal,
): Record<'latest' | 'current', () => readonly NodeState[] | undefined> {
  const { store, clock, log } = options;
  let [outages, isFailing] = [0, false];
  const changed = (trouble?: unknown): void => {
    if (trouble !== undefined && !isFailing && !stop.aborted)
      log.warn(`the agents' reports cannot be read, so the fleet brake cannot trip: ${messageOf(trouble)}`);
    isFailing = trouble !== undefined;
    if (isFailing) outages++;
  };
  const latest = store.followNodes({ clock, changed, stop });
  const parts = { ...options, nodes: () => (isFailing ? undefined : latest()), outages: () => outages };
  void markSilentAgents(parts, stop);
  void markCrashedAgents(parts, stop);
  void keepFleetBrake(parts, stop);
  return { latest, current: parts.nodes };
}
