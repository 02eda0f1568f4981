// What each safety rule made of one owner. It repeats the planner's and the source's results, and decides nothing.
import type { JudgedOwner } from '../model/source.ts';
import { briefly } from '../model/text.ts';
import type { Verdict } from '../model/verdict.ts';
import { isApprovable, RULES } from '../plan/holds.ts';
import type { Review } from '../plan/review.ts';

export interface SafetyRuleResult {
  readonly rule: number;
  readonly name: string;
  /** `unreached`: nothing was evaluated, because another rule keeps the owner or this one does not apply to it. */
  readonly result: 'passes' | 'waits' | 'keeps' | 'unreached';
  readonly message: string;
}

type Result = Pick<SafetyRuleResult, 'result' | 'message'>;

const NAMES = [
  'lookup',
  'ownership',
  'other users',
  'sight',
  'grace',
  'brake',
  'data',
  'identity',
  'operator',
  'read-only',
  'own cluster',
];

/** The safety rule behind a verdict that keeps an owner, where that is not rule 1, or rule 4 for a blind pass. */
const RULE_OF: Partial<Record<Verdict['reason'], number>> = {
  Unproven: 2,
  OwnOwner: 8,
  OtherCluster: 11,
  UnknownNode: 11,
};

export const seconds = (ms: number): string => `${Math.ceil(ms / 1000)}s`;

const keeps = (message: string): Result => ({ result: 'keeps', message });
const passes = (message: string | undefined): Result | undefined =>
  message ? { result: 'passes', message } : undefined;

function grace({ graceLeftMs, isOutage, approved }: Review, hasAgent: boolean): Result | undefined {
  if (graceLeftMs === 0) return passes(approved ? 'an approval skips the grace period' : 'its grace period is over');
  const shortened = isOutage ? ', which is short because it blocks a port' : '';
  const stopped = hasAgent ? '' : '. It counts down only while an agent or a sweep runs';
  return { result: 'waits', message: `${seconds(graceLeftMs)} are left of its grace period${shortened}${stopped}` };
}

/** The results of the planner's holds that belong to one safety rule. */
function ofHolds(rule: number, { results, approved }: Review): Result | undefined {
  const own = results.filter(({ reason }) => RULES[reason].safetyRule === rule);
  const holds = own.filter((result) => result.holds);
  if (holds.length === 0) return passes(own.map(({ message }) => message).join('; '));
  const message = holds.map((hold) => `${hold.reason}: ${hold.message}`).join('; ');
  return approved && holds.every(isApprovable) ? passes(`an approval overrides ${message}`) : keeps(message);
}

function resultOf(rule: number, verdict: Verdict, review: Review | undefined, hasAgent: boolean): Result | undefined {
  if (verdict.is !== 'unwanted') {
    return rule === (RULE_OF[verdict.reason] ?? (verdict.is === 'unknown' ? 4 : 1))
      ? keeps(verdict.message)
      : undefined;
  }
  if (!review) return rule === 7 ? keeps('the scheduler keeps all that is left on purpose') : undefined;
  const withoutHold: Partial<Record<number, Result>> = {
    1: passes(verdict.reason === 'Unused' ? undefined : verdict.evidence[0]),
    2: passes(verdict.proof),
    5: grace(review, hasAgent),
    7: passes(verdict.spare.length > 0 ? `the scheduler keeps these on purpose: ${briefly(verdict.spare)}` : undefined),
  };
  return ofHolds(rule, review) ?? withoutHold[rule];
}

export const ruleResults = (
  { verdict }: JudgedOwner,
  review: Review | undefined,
  hasAgent: boolean,
): SafetyRuleResult[] =>
  NAMES.map((name, i) => ({
    rule: i + 1,
    name,
    ...(resultOf(i + 1, verdict, review, hasAgent) ?? { result: 'unreached', message: '' }),
  }));
