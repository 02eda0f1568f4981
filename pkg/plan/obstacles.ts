import { ownerKey } from '../model/owner.ts';
import { isNetwork, type Resource, STEPS } from '../model/resource.ts';
import type { Cause } from '../model/verdict.ts';
import type { LeakState } from './leak-state.ts';
import type { Vetoes } from './veto.ts';

/** An approval does not get past these. */
export const FIRM_HOLDS: readonly string[] = ['OperatorHold', 'Paused', 'Exempt', 'AgentHold', 'InUse', 'StillRunning'];

/** What of a due leak may go. When nothing can go now, `obstacle` says why. */
export function clearance(state: LeakState, vetoes: Vetoes): { resources: Resource[]; obstacle?: Cause } {
  const { judged, leaked, wait, collect, partlyHeld } = state;
  const vetoOf = (resource: Resource): string | undefined => vetoes.against(resource, ownerKey(judged.owner));
  const collectable = leaked.filter(({ kind }) => collect.has(kind));
  const free = collectable.filter((resource) => vetoOf(resource) === undefined);

  // A vetoed resource is another's concern, and the steps after it go on. One that awaits an approval holds them up,
  // but for the network's, which depend on no earlier step.
  const holds = partlyHeld.filter(({ reason }) => !wait.approval?.releases.includes(reason));
  const waiting = new Set(free.filter((resource) => holds.some(({ keeps }) => keeps(resource))));
  const lastStep = Math.min(...[...waiting].map(({ step }) => STEPS.indexOf(step)));
  const resources = free.filter((one) => !waiting.has(one) && (isNetwork(one) || STEPS.indexOf(one.step) <= lastStep));

  const inUse = (some: readonly Resource[]): Cause | undefined => {
    const reasons = [...new Set(some.flatMap((resource) => vetoOf(resource) ?? []))];
    return reasons.length > 0 ? { reason: 'InUse', message: reasons.join(', ') } : undefined;
  };
  if (wait.running) return { resources, obstacle: unstoppable(state) ?? inUse(leaked.filter(({ live }) => live)) };
  if (resources.length > 0) return { resources };
  const hold = holds.find(({ keeps }) => free.some(keeps));
  return { resources, obstacle: hold ? { reason: hold.reason, message: hold.message } : inUse(collectable) };
}

/** Nothing of a running owner is removed, so what cannot be stopped holds all the rest. */
function unstoppable({ judged, leaked, collect }: LeakState): Cause | undefined {
  const live = leaked.filter((resource) => resource.live);
  const excluded = live.find(({ kind }) => !collect.has(kind));
  if (excluded) {
    return { reason: 'StillRunning', message: `its ${excluded.kind} still runs, and --collect leaves that kind out` };
  }
  if (live.length > 0) return undefined;
  return { reason: 'StillRunning', message: `${judged.occupants.slice(0, 3).join(', ')}; allocgc will not stop that` };
}
