import { copyWith } from '../model/group.ts';
import { ownerKey } from '../model/owner.ts';
import { isNetwork, type Resource } from '../model/resource.ts';
import { STEPS } from '../model/step.ts';
import type { Hold } from '../model/verdict.ts';
import { checkRules, type RuleResult } from './holds.ts';
import type { LeakState } from './leak-state.ts';
import type { Vetoes } from './veto.ts';

/** What of a due leak may be removed. When nothing can be done now, `obstacle` says why. */
export function findRemovable(
  state: LeakState,
  vetoes: Vetoes,
): { removable: Resource[]; results: RuleResult[]; obstacle?: Hold } {
  const { judged, leaked, running, wait, collect, partlyHeld } = state;
  const vetoOf = (resource: Resource): string | undefined => vetoes.against(resource, ownerKey(judged.owner));
  const free = leaked.filter((resource) => collect.has(resource.kind) && vetoOf(resource) === undefined);

  // The steps after a vetoed resource go on. One that waits for an approval stops them, but for the network's, which
  // depend on no earlier step.
  const holds = partlyHeld.filter(({ reason }) => !wait.approval?.releases.includes(reason));
  const waiting = new Set(free.filter((resource) => holds.some(({ keeps }) => keeps?.(resource))));
  const lastStep = Math.min(...[...waiting].map(({ step }) => STEPS.indexOf(step)));
  const removable = free.filter((one) => !waiting.has(one) && (isNetwork(one) || STEPS.indexOf(one.step) <= lastStep));

  const due = copyWith(state, { removable, vetoOf });
  const results = checkRules((rule) => rule.checkWhenDue?.(due));
  const partial = !running && removable.length === 0 ? holds.find(({ keeps }) => keeps && free.some(keeps)) : undefined;
  return { removable, results, obstacle: partial ?? results.find((result) => result.holds && !result.keeps) };
}
