import { copyWith } from '../model/group.ts';
import type { Approval, Entry, Ledger, Wait } from '../model/ledger.ts';
import { isRunning } from '../model/owner.ts';
import type { HoldReason } from '../model/reason.ts';
import { APPROVABLE_KINDS, type Resource, resourceKey } from '../model/resource.ts';
import type { JudgedOwner } from '../model/source.ts';
import type { Hold, Unwanted } from '../model/verdict.ts';
import { type Brake, countsForBrake, countsForDataBrake } from './brake.ts';
import { exemptionOf, traitsOf } from './exemptions.ts';
import { checkRules, isApprovable, type LeakFacts, type RuleResult } from './holds.ts';
import type { Shadow } from './ports.ts';
import type { PlanInput, Policy } from './types.ts';

const OUTAGE_GRACE_MS = 5000;

/** Where a leak stands with the grace, the holds and its approval. */
export interface LeakState extends LeakFacts {
  readonly wait: Wait;
  /** The kinds of it that may be removed. */
  readonly collect: ReadonlySet<string>;
  readonly shadows: readonly Shadow[];
  readonly graceMs: number;
  readonly graceLeftMs: number;
  readonly results: readonly RuleResult[];
  /** What keeps all of it now. */
  readonly held?: Hold;
  readonly partlyHeld: readonly Hold[];
  /** The holds that an approval would release. */
  readonly releases: readonly HoldReason[];
}

export interface Context {
  readonly input: PlanInput;
  readonly ledger: Ledger;
  readonly policy: Policy;
  readonly brake: Brake;
  shadowsOf(resources: readonly Resource[]): Shadow[];
}

function factsOf(judged: JudgedOwner, verdict: Unwanted, entry: Entry | undefined, now: Context): LeakFacts {
  const spared = new Set(verdict.spare.map(resourceKey));
  const traits = traitsOf(judged, entry, now.policy.exempt);
  const { jobNames } = now.input.answers.find(({ source }) => source === judged.owner.source) ?? {};
  return {
    judged,
    verdict,
    entry,
    leaked: judged.resources.filter((resource) => !spared.has(resourceKey(resource))),
    running: isRunning(judged),
    exemptBy: exemptionOf(judged.owner, traits, now.policy.exempt, jobNames),
    isJobKnown: traits?.job !== undefined,
    ...brakesOn(judged, entry?.wait, now.brake),
  };
}

export function assess(judged: JudgedOwner, verdict: Unwanted, entry: Entry | undefined, now: Context): LeakState {
  const facts = factsOf(judged, verdict, entry, now);
  const { leaked, running, braked, dataBraked } = facts;
  const results = checkRules((rule) => rule.check?.(facts, now.ledger, now.policy)).filter(
    ({ keeps }) => !keeps || leaked.some(keeps),
  );
  const whole = results.filter(({ holds, keeps }) => holds && !keeps);
  const partlyHeld = results.filter(({ keeps }) => keeps);
  const approvable = whole.filter(isApprovable);
  const notApprovable = whole.find((hold) => !isApprovable(hold));
  const releases = [...approvable, ...partlyHeld].map(({ reason }) => reason);

  const earlier = continuedWait(entry?.wait, verdict, running);
  // A sweep that is refused stores no approval, or a later `release` would remove the leak.
  const isApprovedNow = now.input.approve.has(judged.owner.id) && !notApprovable;
  const stored = validApproval(earlier?.approval, verdict, approvable);
  const approval = isApprovedNow ? { verdict: verdict.reason, releases, operator: now.policy.operator } : stored;
  const seenMs = earlier ? earlier.seenMs + (earlier.sighted ? now.input.elapsedMs : 0) : 0;
  const progress = earlier?.approval && !approval ? undefined : earlier?.progress;
  const shadows = now.shadowsOf(leaked);
  const graceMs = graceFor(verdict, running, shadows, now.policy);
  const { basis } = verdict;
  return copyWith(facts, {
    wait: { seenMs, sighted: true, basis, running, braked, dataBraked: dataBraked || undefined, approval, progress },
    collect: approval ? new Set([...now.policy.collect, ...APPROVABLE_KINDS]) : now.policy.collect,
    shadows,
    graceMs,
    // A teardown that has begun goes on, although its first step may have ended the outage that hurried it.
    graceLeftMs: (approval ?? progress) ? 0 : Math.max(0, graceMs - seenMs),
    results,
    held: notApprovable ?? (approval ? undefined : whole[0]),
    partlyHeld,
    releases,
  });
}

/** Safety rule 6. The brake stays on until an approval, and on an owner's data also when the owner ends. */
function brakesOn(judged: JudgedOwner, wait: Wait | undefined, brake: Brake): { braked: boolean; dataBraked: boolean } {
  const wasBraked = wait?.braked === true;
  return {
    braked: countsForBrake(judged) && (wasBraked || brake.tripped(judged)),
    dataBraked: countsForDataBrake(judged) && (wasBraked || wait?.dataBraked === true || brake.trippedForData(judged)),
  };
}

/**
 * A wait starts again when the owner starts to run, and when it ends by itself, since another of its tasks may be
 * next. It also does when the verdict's basis changes for an owner that runs, or that the scheduler may be removing.
 */
function continuedWait(wait: Wait | undefined, verdict: Unwanted, running: boolean): Wait | undefined {
  if (!wait) return undefined;
  if (running) return wait.running && wait.basis === verdict.basis ? wait : undefined;
  if (verdict.leastGraceMs && isSchedulersTurnAgain(wait, verdict)) return undefined;
  return wait.running && !wait.progress && !verdict.final ? undefined : wait;
}

/** Safety rule 12: a client that returns during a teardown takes the owner back. Only an approval skips its turn. */
function isSchedulersTurnAgain({ running, progress, approval, basis }: Wait, verdict: Unwanted): boolean {
  if (running && !progress) return true;
  return basis !== verdict.basis && !(running && approval);
}

export const isOutage = (verdict: Unwanted, running: boolean, shadows: readonly Shadow[]): boolean =>
  shadows.length > 0 && (verdict.final || !running) && !verdict.leastGraceMs;

/** Safety rule 5. */
function graceFor(verdict: Unwanted, running: boolean, shadows: readonly Shadow[], policy: Policy): number {
  return isOutage(verdict, running, shadows)
    ? Math.min(OUTAGE_GRACE_MS, policy.graceMs)
    : Math.max(policy.graceMs + (verdict.extraGraceMs ?? 0), verdict.leastGraceMs ?? 0);
}

/** Safety rule 9: an approval lapses when the verdict changes, or a new reason to hold appears. */
function validApproval(
  approval: Approval | undefined,
  verdict: Unwanted,
  reasons: readonly Hold[],
): Approval | undefined {
  if (approval?.verdict !== verdict.reason) return undefined;
  return reasons.every(({ reason }) => approval.releases.includes(reason)) ? approval : undefined;
}
