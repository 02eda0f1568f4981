// What each safety rule made of one owner. It repeats the planner's and the source's results, and decides nothing.
import { livenessOf } from '../model/owner.ts';
import type { JudgedOwner } from '../model/source.ts';
import { briefly } from '../model/text.ts';
import type { Cause, Unwanted } from '../model/verdict.ts';
import { countsForBrake, countsForDataBrake } from '../plan/brake.ts';
import { FIRM_HOLDS } from '../plan/obstacles.ts';
import type { Review } from '../plan/types.ts';

export interface RuleResult {
  readonly rule: number;
  readonly name: string;
  /** `unreached`: nothing was evaluated, because another rule keeps the owner or this one does not apply to it. */
  readonly result: 'passes' | 'waits' | 'keeps' | 'unreached';
  readonly message: string;
}

type Result = Pick<RuleResult, 'result' | 'message'>;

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

/** The rule behind each reason to keep or hold. All others are the server's answer, and so rule 1's. */
const RULE_OF: Readonly<Record<string, number>> = {
  Unproven: 2,
  StillRunning: 2,
  InUse: 3,
  RuntimeUnseen: 4,
  Brake: 6,
  PluginDown: 7,
  VolumeUnknown: 7,
  OwnOwner: 8,
  OperatorHold: 9,
  AgentHold: 9,
  Paused: 9,
  LedgerDamaged: 9,
  Exempt: 9,
  MaybeExempt: 9,
  ClusterUnproven: 11,
  OtherCluster: 11,
  UnknownNode: 11,
};

export const seconds = (ms: number): string => `${Math.ceil(ms / 1000)}s`;

const passes = (message: string | undefined): Result | undefined =>
  message ? { result: 'passes', message } : undefined;

function otherUsers({ going, staying }: Review): Result | undefined {
  const vetoes = [...new Set(staying.flatMap(({ veto }) => veto ?? []))];
  if (vetoes.length > 0) return { result: 'keeps', message: vetoes.join(', ') };
  const checked = going.filter(({ vetoedBy }) => vetoedBy?.length);
  return passes(checked.length > 0 ? `nobody else uses its ${briefly(checked)}` : undefined);
}

function grace({ graceLeftMs, isOutage, approved }: Review): Result | undefined {
  if (graceLeftMs === 0) return passes(approved ? 'an approval skips it' : 'its grace is over');
  const shortened = isOutage ? ', cut short since it blocks a port' : '';
  return { result: 'waits', message: `${seconds(graceLeftMs)} left${shortened}; naming it to sweep skips that` };
}

/** By rule. A rule that evaluated nothing for this leak has no result. */
function evaluated(judged: JudgedOwner, verdict: Unwanted, review: Review): Record<number, Result | undefined> {
  const liveness = livenessOf(judged);
  const isUnused = verdict.reason === 'Unused';
  const counts = countsForBrake(judged) || countsForDataBrake(judged);
  return {
    1: passes(isUnused ? undefined : verdict.evidence[0]),
    2: passes(verdict.proof),
    3: otherUsers(review),
    4: passes(isUnused || liveness.is === 'unknown' ? undefined : `it is ${liveness.is}: ${liveness.by.join('; ')}`),
    5: grace(review),
    6: passes(counts ? 'it is not one of many that were forgotten at once' : undefined),
    7: passes(verdict.spare.length > 0 ? `these are kept on purpose: ${briefly(verdict.spare)}` : undefined),
    9: passes(review.approved ? 'it is approved' : 'it has no hold or exemption, and the node is not paused'),
  };
}

function resultOf(rule: number, { verdict }: JudgedOwner, review: Review | undefined): Result | undefined {
  const isOf = ({ reason }: Cause, otherwise = 1): boolean => (RULE_OF[reason] ?? otherwise) === rule;
  const keeps = (message: string): Result => ({ result: 'keeps', message });
  if (verdict.is !== 'unwanted')
    return isOf(verdict, verdict.is === 'unknown' ? 4 : 1) ? keeps(verdict.message) : undefined;
  if (!review) return rule === 7 ? keeps('all that is left is kept on purpose') : undefined;
  const holds = review.holds.filter((hold) => isOf(hold));
  if (holds.length === 0) return undefined;
  const message = [...new Set(holds.map((hold) => hold.message))].join('; ');
  const isReleased = review.approved && !holds.some(({ reason }) => FIRM_HOLDS.includes(reason));
  return isReleased ? passes(`an approval has released this: ${message}`) : keeps(message);
}

export function ruleResults(judged: JudgedOwner, review: Review | undefined): RuleResult[] {
  const { verdict } = judged;
  const results = verdict.is === 'unwanted' && review ? evaluated(judged, verdict, review) : {};
  return NAMES.map((name, i) => ({
    rule: i + 1,
    name,
    ...(resultOf(i + 1, judged, review) ?? results[i + 1] ?? { result: 'unreached', message: '' }),
  }));
}
