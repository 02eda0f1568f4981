import type { Approval, Entry, Ledger, Wait } from '../model/ledger.ts';
import { isRunning } from '../model/owner.ts';
import { APPROVABLE_KINDS, type Resource, resourceKey } from '../model/resource.ts';
import type { JudgedOwner } from '../model/source.ts';
import type { Cause, PartialHold, Unwanted } from '../model/verdict.ts';
import { type Brake, countsForBrake, countsForDataBrake } from './brake.ts';
import { doubtAboutExemption, exemptionOf, traitsOf } from './exemptions.ts';
import { partialHolds } from './partial-holds.ts';
import type { Shadow } from './ports.ts';
import type { Policy, PlanInput } from './types.ts';

const OUTAGE_GRACE_MS = 5000;

/** Where a leak stands with the grace, the holds and its approval. */
export interface LeakState {
  readonly judged: JudgedOwner;
  readonly verdict: Unwanted;
  readonly wait: Wait;
  /** What it has, less what the scheduler keeps on purpose. */
  readonly leaked: readonly Resource[];
  /** The kinds of it that may be removed. */
  readonly collect: ReadonlySet<string>;
  readonly shadows: readonly Shadow[];
  readonly graceLeftMs: number;
  readonly held?: Cause;
  readonly partlyHeld: readonly PartialHold[];
  /** Every reason to hold it, whether or not it is approved. */
  readonly holds: readonly Cause[];
  /** The reasons to hold it that an approval would release. */
  readonly releases: readonly string[];
}

export interface Context {
  readonly input: PlanInput;
  readonly ledger: Ledger;
  readonly policy: Policy;
  readonly brake: Brake;
  shadowsOf(resources: readonly Resource[]): Shadow[];
}

const isCause = (cause: Cause | undefined): cause is Cause => cause !== undefined;

export function assess(judged: JudgedOwner, verdict: Unwanted, entry: Entry | undefined, now: Context): LeakState {
  const spared = new Set(verdict.spare.map(resourceKey));
  const leaked = judged.resources.filter((resource) => !spared.has(resourceKey(resource)));
  const running = isRunning(judged);
  const earlier = continuedWait(entry?.wait, verdict, running);
  const traits = traitsOf(judged, entry, now.policy.exempt);
  const firm = [
    exemptionOf(judged.owner, traits, now.policy.exempt),
    operatorsHold(entry, now.ledger),
    verdict.firmHold,
  ].filter(isCause);
  const { braked, dataBraked } = brakesOn(judged, entry?.wait, now.brake);
  const doubt = running ? doubtAboutExemption(traits, now.policy.exempt) : undefined;
  const reasons = [...reasonsToHold(verdict, braked, now.ledger), doubt].filter(isCause);
  const partlyHeld = partialHolds(judged, verdict, leaked, dataBraked && !braked);
  const releases = [...new Set([...reasons, ...partlyHeld].map(({ reason }) => reason))];
  const approval = now.input.approve.has(judged.owner.id)
    ? { verdict: verdict.reason, releases }
    : validApproval(earlier?.approval, verdict, reasons);
  const seenMs = earlier ? earlier.seenMs + (earlier.sighted ? now.input.elapsedMs : 0) : 0;
  const progress = earlier?.approval && !approval ? undefined : earlier?.progress;
  const shadows = now.shadowsOf(leaked);
  const graceMs = graceFor(verdict, running, shadows, now.policy);
  return {
    judged,
    verdict,
    leaked,
    collect: approval ? new Set([...now.policy.collect, ...APPROVABLE_KINDS]) : now.policy.collect,
    shadows,
    partlyHeld,
    holds: [...firm, ...reasons, ...partlyHeld],
    releases,
    wait: {
      seenMs,
      sighted: true,
      basis: verdict.basis,
      running,
      braked,
      dataBraked: dataBraked || undefined,
      approval,
      progress,
    },
    // A teardown that has begun goes on, although its first step may have ended the outage that hurried it.
    graceLeftMs: (approval ?? progress) ? 0 : Math.max(0, graceMs - seenMs),
    held: firm[0] ?? (approval ? undefined : reasons[0]),
  };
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
 * A wait is about one state of affairs. It starts again when the owner comes to life, when it ends without our doing
 * (a poststop task may be next), or when the ground shifts for condemning an owner that runs or that the scheduler's
 * agent may be removing.
 */
function continuedWait(wait: Wait | undefined, verdict: Unwanted, running: boolean): Wait | undefined {
  if (!wait) return undefined;
  if (running) return wait.running && wait.basis === verdict.basis ? wait : undefined;
  if (verdict.leastGraceMs && (wait.running ? !wait.progress : wait.basis !== verdict.basis)) return undefined;
  return wait.running && !wait.progress && !verdict.final ? undefined : wait;
}

export const isOutage = (verdict: Unwanted, running: boolean, shadows: readonly Shadow[]): boolean =>
  shadows.length > 0 && (verdict.final || !running) && !verdict.leastGraceMs;

/** Safety rule 5. */
function graceFor(verdict: Unwanted, running: boolean, shadows: readonly Shadow[], policy: Policy): number {
  return isOutage(verdict, running, shadows)
    ? Math.min(OUTAGE_GRACE_MS, policy.graceMs)
    : Math.max(policy.graceMs + (verdict.extraGraceMs ?? 0), verdict.leastGraceMs ?? 0);
}

/** The holds that an approval releases. */
function reasonsToHold(verdict: Unwanted, braked: boolean, ledger: Ledger): Cause[] {
  const reasons = verdict.held ? [verdict.held] : [];
  if (braked) {
    reasons.push({
      reason: 'Brake',
      message: 'the brake is engaged: most running owners were forgotten at once',
    });
  }
  if (ledger.damaged !== undefined) {
    reasons.push({
      reason: 'LedgerDamaged',
      message: 'the ledger was damaged and may have had a hold on it; `allocgc resume` accepts the loss',
    });
  }
  return reasons;
}

/** Safety rule 9: an approval lapses when the verdict changes, or a new reason to hold appears. */
function validApproval(
  approval: Approval | undefined,
  verdict: Unwanted,
  reasons: readonly Cause[],
): Approval | undefined {
  if (approval?.verdict !== verdict.reason) return undefined;
  return reasons.every(({ reason }) => approval.releases.includes(reason)) ? approval : undefined;
}

/** Safety rule 9: these beat an approval. */
function operatorsHold(entry: Entry | undefined, ledger: Ledger): Cause | undefined {
  if (entry?.hold) return { reason: 'OperatorHold', message: 'an operator holds it; `allocgc release` ends the hold' };
  if (ledger.paused) return { reason: 'Paused', message: 'this node is paused; `allocgc resume` ends the pause' };
  return undefined;
}
