import { ownerKey } from '../model/owner.ts';
import { APPROVABLE_KINDS } from '../model/resource.ts';
import { clearance } from './obstacles.ts';
import { isOutage, type LeakState } from './leak-state.ts';
import type { Review } from './types.ts';
import type { Vetoes } from './veto.ts';

/** For an operator who asks: what the same rules would do with a leak once it is approved. */
export function reviewOf(state: LeakState, vetoes: Vetoes): Review {
  const { judged, verdict, wait, leaked, shadows, graceLeftMs, holds, releases } = state;
  const collect = new Set([...state.collect, ...APPROVABLE_KINDS]);
  const approval = { verdict: verdict.reason, releases };
  const { resources, obstacle } = clearance({ ...state, collect, wait: { ...wait, approval } }, vetoes);
  const going = obstacle ? [] : resources;
  return {
    graceLeftMs,
    isOutage: isOutage(verdict, wait.running, shadows),
    holds: obstacle ? [...holds, obstacle] : holds,
    approved: wait.approval !== undefined,
    going,
    staying: leaked
      .filter((resource) => !going.includes(resource))
      .map((resource) => ({ resource, veto: vetoes.against(resource, ownerKey(judged.owner)) })),
  };
}
