// Safety rule 6 for the whole fleet. Each node's own brake sees only that node.
import { type FleetControl, isEarlier } from '../model/fleet.ts';
import { isOutdated, type NodeState } from './node-state.ts';
import { repeat } from './repeat.ts';
import type { Upkeep } from './silent-agents.ts';

const TOLERATED = { nodes: 3, share: 1 / 10 };
const CHECK_MS = 1000;
const NAMED = 5;

/**
 * Why the fleet brake must be engaged, if it must. Each agent counts its own 10 minutes.
 * A report from before the last release of the brake still shows what the operator has already judged.
 */
export function reasonToBrake(nodes: readonly NodeState[], { brake }: FleetControl): string | undefined {
  if (brake?.isOn) return undefined;
  const reporting = nodes.filter((node) => node.report && !node.isController && !isOutdated(node));
  const affected = reporting.filter(
    ({ report }) => (report?.status.counts.forgotten ?? 0) > 0 && !isEarlier(report?.status.fleet?.brake, brake),
  );
  if (affected.length <= TOLERATED.nodes || affected.length <= reporting.length * TOLERATED.share) return undefined;
  const names = affected.slice(0, NAMED).map(({ name }) => name.slice(0, 63));
  const more = affected.length > NAMED ? ', …' : '';
  return `running owners turned Forgotten on ${affected.length} of ${reporting.length} nodes: ${names.join(', ')}${more}`;
}

interface Options extends Upkeep {
  readonly control: () => FleetControl | undefined;
  /** The controller's name. */
  readonly by: string;
}

/** In either mode, since the brake only ever prevents a removal. Only an operator releases it. */
export async function keepFleetBrake(
  { store, nodes, control, by, clock, log }: Options,
  stop: AbortSignal,
): Promise<void> {
  const check = async (): Promise<void> => {
    if (!reasonToBrake(nodes() ?? [], control() ?? {})) return;
    // The watch may not have brought this controller's own write yet, or an operator's release.
    const reason = reasonToBrake(nodes() ?? [], await store.readControl());
    if (!reason) return;
    await store.setSwitch('brake', { isOn: true, by, at: new Date(clock.wall()).toISOString(), reason });
    log.warn(`engaged the fleet brake: ${reason}`);
  };
  await repeat(clock, CHECK_MS, check, (error) => log.warn(`cannot engage the fleet brake: ${error}`), stop);
}
