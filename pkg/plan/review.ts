import { APPROVABLE_KINDS, type Resource } from '../model/resource.ts';
import type { RuleResult } from './holds.ts';
import { isOutage, type LeakState } from './leak-state.ts';
import { findRemovable } from './removable.ts';
import type { Vetoes } from './veto.ts';

/** What stands between a leak and its teardown. */
export interface Review extends Pick<LeakState, 'leaked' | 'graceLeftMs'> {
  /** Its grace is the short one of an outage. */
  readonly isOutage: boolean;
  /** Also of the holds that an approval has released. */
  readonly results: readonly RuleResult[];
  readonly approved: boolean;
  readonly removable: readonly Resource[];
}

/** For an operator who asks: what the same rules would do with a leak once it is approved. */
export function reviewOf(state: LeakState, vetoes: Vetoes): Review {
  const { verdict, wait, leaked, shadows, graceLeftMs, releases } = state;
  const collect = new Set([...state.collect, ...APPROVABLE_KINDS]);
  const approval = { verdict: verdict.reason, releases };
  const { removable, results, obstacle } = findRemovable({ ...state, collect, wait: { ...wait, approval } }, vetoes);
  return {
    leaked,
    graceLeftMs,
    isOutage: isOutage(verdict, wait.running, shadows),
    results: [...state.results, ...results],
    approved: wait.approval !== undefined,
    removable: obstacle ? [] : removable,
  };
}
