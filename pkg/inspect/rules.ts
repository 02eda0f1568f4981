// What each safety rule makes of one owner. It reads the planner's and the source's results, and decides nothing.
import { isRunning } from '../model/owner.ts';
import type { Judged } from '../model/source.ts';
import type { Cause, Unwanted } from '../model/verdict.ts';
import { FIRM_HOLDS } from '../plan/obstacles.ts';
import type { Review } from '../plan/types.ts';
import { briefly } from '../report/leak.ts';

export interface RuleResult {
  readonly rule: number;
  readonly name: string;
  /** `unreached`: an earlier rule already keeps the owner. */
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
];

/** The rule behind each reason to keep or hold. All others are the server's word, and so rule 1's. */
const RULE_OF: Readonly<Record<string, number>> = {
  Unproven: 2,
  StillRunning: 2,
  InUse: 3,
  Brake: 6,
  PluginDown: 7,
  VolumeUnknown: 7,
  OwnOwner: 8,
  OperatorHold: 9,
  Paused: 9,
  LedgerDamaged: 9,
  Exempt: 9,
  MaybeExempt: 9,
};
const ruleOf = ({ reason }: Cause): number => RULE_OF[reason] ?? 1;

export const seconds = (ms: number): string => `${Math.ceil(ms / 1000)}s`;

function unhindered(judged: Judged, verdict: Unwanted, review: Review): Result[] {
  const { graceLeftMs, isOutage, approved, staying } = review;
  const vetoes = [...new Set(staying.flatMap(({ veto }) => veto ?? []))];
  const kept = [...verdict.spare, ...staying.filter(({ veto }) => !veto).map(({ resource }) => resource)];
  const passes = (message: string): Result => ({ result: 'passes', message });
  return [
    passes(verdict.reason === 'Unused' ? 'it names no owner to look up' : 'the server was asked about this very ID'),
    passes(
      isRunning(judged) ? "it runs, and is proved to be this node's" : 'nothing of it runs, so nothing is stopped',
    ),
    vetoes.length > 0 ? { result: 'keeps', message: vetoes.join(', ') } : passes('nobody else uses what would go'),
    passes('all of the host could be read'),
    graceLeftMs > 0
      ? {
          result: 'waits',
          message: `${seconds(graceLeftMs)} left${isOutage ? ', cut short since it blocks a port' : ''}; naming it to sweep skips that`,
        }
      : passes(approved ? 'an approval skips it' : 'its grace is over'),
    passes(isRunning(judged) ? 'it is not one of many that vanished at once' : 'this concerns only what still runs'),
    passes(`no volume's data is deleted${kept.length > 0 ? `; these stay: ${briefly(kept)}` : ''}`),
    passes('each resource is matched by its full ID'),
    passes(approved ? 'it is approved' : 'no hold, pause or exemption'),
    passes('the server was only read'),
  ];
}

export function ruleResults(judged: Judged, review: Review | undefined): RuleResult[] {
  const { verdict } = judged;
  const results = verdict.is === 'unwanted' && review ? unhindered(judged, verdict, review) : [];
  return NAMES.map((name, i) => {
    const rule = i + 1;
    if (verdict.is !== 'unwanted' && rule === (verdict.is === 'unknown' ? 4 : ruleOf(verdict))) {
      return { rule, name, result: 'keeps', message: verdict.message };
    }
    if (verdict.is === 'unwanted' && !review && rule === 7) {
      return { rule, name, result: 'keeps', message: 'all that is left is kept on purpose' };
    }
    const holds =
      review?.holds.filter((hold) => ruleOf(hold) === rule && (!review.approved || FIRM_HOLDS.includes(hold.reason))) ??
      [];
    if (holds.length > 0)
      return { rule, name, result: 'keeps', message: holds.map(({ message }) => message).join('; ') };
    return { rule, name, ...(results[i] ?? { result: 'unreached', message: '' }) };
  });
}
