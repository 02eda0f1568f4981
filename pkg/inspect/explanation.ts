import type { ResourceRef } from '../model/kinds/common.ts';
import { type Owner, ownerKey } from '../model/owner.ts';
import type { Cause } from '../model/reason.ts';
import { APPROVABLE_KINDS, refOf } from '../model/resource.ts';
import { isLeak, type JudgedOwner } from '../model/source.ts';
import { printable } from '../model/text.ts';
import { isApprovable } from '../plan/holds.ts';
import type { Review } from '../plan/review.ts';
import type { PassResult } from '../reconcile/source-planner.ts';
import { onNode } from '../report/advice.ts';
import type { Paint, Style } from './colour.ts';
import { ruleResults, type SafetyRuleResult, seconds } from './rules.ts';
import { describeResource, describeSteps } from './steps.ts';
import { columns, labelled } from './table.ts';

export interface Explanation {
  /** These two are given only for a leak that was read from the fleet's reports. */
  readonly node?: string;
  readonly phase?: string;
  readonly owner: Owner;
  readonly verdict: Cause<string>;
  /** What the server answered, and the other facts behind the verdict. */
  readonly evidence: readonly string[];
  readonly findings: readonly Cause<string>[];
  readonly resources: readonly ResourceRef[];
  readonly rules: readonly SafetyRuleResult[];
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

function outlookOf({ id }: Owner, review: Review, { mode, command }: Setting): Outlook {
  const run = onNode(id, command);
  const holds = review.results.filter((result) => result.holds && (isApprovable(result) || !result.keeps));
  const firm = holds.find((hold) => !isApprovable(hold));
  if (firm) {
    if (firm.reason === 'FleetPaused')
      return { when: `Nothing is removed, since ${firm.message}.`, next: command('resume --fleet') };
    const next = firm.reason === 'OperatorHold' ? run.release : firm.reason === 'Paused' ? run.resume : undefined;
    return { when: `not while ${firm.message}`, next };
  }
  if (review.removable.length === 0) {
    const kinds = [...new Set(review.leaked.map(({ kind }) => kind))].join();
    return { when: `Nothing is removed unless --collect names ${kinds}.`, next: run.collect(kinds, true) };
  }
  return { when: whenRemoved(review, holds[0]?.reason, mode), next: run.approve };
}

function whenRemoved({ approved, removable, graceLeftMs }: Review, heldAs?: string, mode?: string): string {
  if (heldAs && !approved) return `It is held as ${heldAs}. The command below approves it, and removes it anyway.`;
  const consequence = 'so nothing is removed until you run the command below.';
  if (mode === undefined) return `No agent is running, ${consequence}`;
  if (!approved && mode !== 'enforce') return `The agent is in ${mode} mode, ${consequence}`;
  if (!approved && removable.every(({ kind }) => APPROVABLE_KINDS.includes(kind)))
    return `This kind needs an approval, ${consequence}`;
  return `The agent removes it ${graceLeftMs > 0 ? `in about ${seconds(graceLeftMs)}` : 'now'}.`;
}

export function explanationOf(judged: JudgedOwner, passResult: PassResult, setting: Setting): Explanation {
  const { owner, verdict, resources } = judged;
  const review = isLeak(judged) ? passResult.review(owner) : undefined;
  const failure = passResult.ledger.owners[ownerKey(owner)]?.wait?.progress?.failure;
  const common = {
    owner,
    verdict: { reason: verdict.is === 'unknown' ? 'Unknown' : verdict.reason, message: verdict.message },
    resources: resources.map(refOf),
    rules: ruleResults(judged, review, setting.mode !== undefined),
  };
  if (verdict.is === 'unwanted' && review) {
    const findings = failure ? [{ reason: 'Failed', message: `step ${failure.step}: ${failure.message}` }] : [];
    const steps = describeSteps({ verdict, resources: review.removable });
    return { ...common, evidence: verdict.evidence, findings, steps, ...outlookOf(owner, review, setting) };
  }
  if (verdict.is === 'unwanted') {
    const last = passResult.ledger.collected.find((one) => ownerKey(one.owner) === ownerKey(owner));
    const when = `The scheduler keeps what is left until it forgets this owner${last ? `. The rest of it was collected at ${last.status.since}` : ''}.`;
    return { ...common, evidence: verdict.evidence, findings: [], steps: [], when };
  }
  const outlook =
    verdict.is === 'unknown'
      ? { when: 'Nothing is removed while allocgc cannot see the host or the server.', next: setting.command('doctor') }
      : { when: 'allocgc removes nothing of it while it has this verdict.' };
  const findings = verdict.is === 'keep' ? verdict.findings.filter(({ reason }) => reason !== verdict.reason) : [];
  return { ...common, evidence: [], findings, steps: [], ...outlook };
}

/** What each result means for the removal. */
const SHOWN: Readonly<Record<SafetyRuleResult['result'], readonly [Style, string] | undefined>> = {
  passes: ['green', 'allows:'],
  waits: ['yellow', 'waits:'],
  keeps: ['yellow', 'blocks:'],
  unreached: undefined,
};

export function describeExplanation(explanation: Explanation, wide: boolean, paint: Paint): string[] {
  const { node, phase, owner, verdict, evidence, findings, resources, rules, steps, when, next } = explanation;
  const identity = [owner.id, owner.name, owner.source, owner.namespace && `namespace ${owner.namespace}`];
  // The steps of a leak name its resources already.
  const listed = steps.length > 0 && !wide ? [] : resources;
  const ruleRows = rules.flatMap(({ rule, name, result, message }) =>
    SHOWN[result] ? [[`${rule} ${name}`, paint(...SHOWN[result]), printable(message)]] : [],
  );
  const sections: [string, readonly string[]][] = [
    ['Node', node === undefined ? [] : [printable(node)]],
    ['Owner', [printable(identity.filter(Boolean).join(', '))]],
    ['Phase', phase === undefined ? [] : [phase]],
    ['Verdict', [`${verdict.reason}: ${verdict.message}`, ...evidence].map(printable)],
    ['Finding', findings.map(({ reason, message }) => printable(`${reason}: ${message}`))],
    ['Has', listed.map((one) => printable(wide ? `${one.kind} ${one.id}: ${one.detail}` : describeResource(one)))],
    ['Rules', columns(ruleRows)],
    ['Steps', steps.map(printable)],
    ['When', [printable(when)]],
    ['Next', next === undefined ? [] : [paint('bold', printable(next))]],
  ];
  return labelled(sections);
}
