import { type Owner, ownerKey } from '../model/owner.ts';
import { APPROVABLE_KINDS, refOf, type ResourceRef } from '../model/resource.ts';
import { isLeak, type JudgedOwner } from '../model/source.ts';
import { printable, shortId } from '../model/text.ts';
import type { Cause } from '../model/verdict.ts';
import { FIRM_HOLDS } from '../plan/obstacles.ts';
import type { Review } from '../plan/types.ts';
import type { PassResult } from '../reconcile/source-planner.ts';
import type { Paint, Style } from './colour.ts';
import { type RuleResult, ruleResults, seconds } from './rules.ts';
import { describeResource, describeSteps } from './summary.ts';
import { columns } from './table.ts';

export interface Explanation {
  readonly owner: Owner;
  readonly verdict: Cause;
  /** What the server answered, and the other facts behind the verdict. */
  readonly evidence: readonly string[];
  readonly findings: readonly Cause[];
  readonly resources: readonly ResourceRef[];
  readonly rules: readonly RuleResult[];
  readonly steps: readonly string[];
  readonly when: string;
  /** Absent when there is nothing to do. */
  readonly next?: string;
}

export interface Setting {
  /** That of the agent, if one runs. */
  readonly mode: string | undefined;
  /** Completes a command, so that it can be pasted. */
  readonly command: (words: string) => string;
}

type Outlook = Pick<Explanation, 'when' | 'next'>;

/** An ID may hold a workload's text, such as a task's name. */
export const quoted = (word: string): string =>
  /^[\w./:=,@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

function outlookOf({ id }: Owner, review: Review, { mode, command }: Setting): Outlook {
  const sweep = command(`sweep ${quoted(id)}`);
  const firm = review.holds.find(({ reason }) => FIRM_HOLDS.includes(reason));
  if (firm) {
    const next = { OperatorHold: command(`release ${quoted(shortId(id))}`), Paused: command('resume') }[firm.reason];
    return { when: `not while ${firm.message.replace(/; `.*/, '')}`, next };
  }
  if (review.going.length === 0) {
    const kinds = [...new Set(review.staying.map(({ resource }) => resource.kind))].join();
    return { when: `only when --collect names ${kinds}`, next: `${sweep} --collect ${kinds}` };
  }
  const holds = review.approved ? [] : review.holds;
  if (holds[0]) return { when: `only when you approve it, since ${holds[0].message}`, next: sweep };
  const isUnasked = review.going.some(({ kind }) => !APPROVABLE_KINDS.includes(kind));
  if (mode === undefined) return { when: 'only on your word: no agent runs here', next: sweep };
  if (!review.approved && (mode !== 'enforce' || !isUnasked))
    return { when: `only on your word: the agent is in ${mode} mode`, next: sweep };
  return {
    when: `${review.graceLeftMs > 0 ? `in about ${seconds(review.graceLeftMs)}` : 'now'}, by the agent`,
    next: sweep,
  };
}

export function explanationOf(judged: JudgedOwner, passResult: PassResult, setting: Setting): Explanation {
  const { owner, verdict, resources } = judged;
  const review = isLeak(judged) ? passResult.review(owner) : undefined;
  const failure = passResult.ledger.owners[ownerKey(owner)]?.wait?.progress?.failure;
  const common = {
    owner,
    verdict: { reason: verdict.is === 'unknown' ? 'Unknown' : verdict.reason, message: verdict.message },
    resources: resources.map(refOf),
    rules: ruleResults(judged, review),
  };
  if (verdict.is === 'unwanted' && review) {
    const findings = failure ? [{ reason: 'Failed', message: `step ${failure.step}: ${failure.message}` }] : [];
    const steps = describeSteps({ verdict, resources: review.going });
    return { ...common, evidence: verdict.evidence, findings, steps, ...outlookOf(owner, review, setting) };
  }
  if (verdict.is === 'unwanted') {
    const last = passResult.ledger.collected.find((one) => ownerKey(one.owner) === ownerKey(owner));
    const when = `${last ? `it was collected at ${last.status.since}; ` : ''}the scheduler keeps the rest until it forgets the owner`;
    return { ...common, evidence: verdict.evidence, findings: [], steps: [], when };
  }
  const outlook =
    verdict.is === 'unknown'
      ? { when: 'not while allocgc cannot see', next: setting.command('doctor') }
      : { when: 'not while this verdict stands: allocgc leaves it alone' };
  const findings = verdict.is === 'keep' ? verdict.findings.filter(({ reason }) => reason !== verdict.reason) : [];
  return { ...common, evidence: [], findings, steps: [], ...outlook };
}

const STYLES: Readonly<Record<RuleResult['result'], Style>> = {
  passes: 'green',
  waits: 'yellow',
  keeps: 'yellow',
  unreached: 'dim',
};

export function describeExplanation(explanation: Explanation, wide: boolean, paint: Paint): string[] {
  const { owner, verdict, evidence, findings, resources, rules, steps, when, next } = explanation;
  const reached = rules.filter(({ result }) => result !== 'unreached');
  const sections: [string, readonly string[]][] = [
    [
      'Owner',
      [
        [owner.id, owner.name, owner.source, owner.namespace && `namespace ${owner.namespace}`]
          .filter(Boolean)
          .join(', '),
      ].map(printable),
    ],
    ['Verdict', [`${verdict.reason}: ${verdict.message}`, ...evidence].map(printable)],
    ['Finding', findings.map(({ reason, message }) => printable(`${reason}: ${message}`))],
    // The steps of a leak name its resources already.
    [
      'Has',
      steps.length > 0 && !wide
        ? []
        : resources.map((one) => printable(wide ? `${one.kind} ${one.id}: ${one.detail}` : describeResource(one))),
    ],
    [
      'Rules',
      columns(
        reached.map(({ rule, name, result, message }) => [
          `${rule} ${name}`,
          paint(STYLES[result], result),
          printable(message),
        ]),
      ),
    ],
    ['Steps', steps.map(printable)],
    ['When', [printable(when)]],
    ['Next', next === undefined ? [] : [paint('bold', printable(next))]],
  ];
  return sections.flatMap(([title, lines]) => lines.map((line, i) => (i === 0 ? title : '').padEnd(10) + line));
}
