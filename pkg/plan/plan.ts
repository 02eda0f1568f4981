import { copyWith } from '../model/group.ts';
import { type Entry, isOpenLeak, type Ledger, notableOwners, type Wait } from '../model/ledger.ts';
import { type Owner, ownerKey } from '../model/owner.ts';
import { APPROVABLE_KINDS, FINDING_KINDS, isHarmless, type Resource, resourceKey } from '../model/resource.ts';
import type { JudgedOwner } from '../model/source.ts';
import type { Step } from '../model/step.ts';
import type { Keep } from '../model/verdict.ts';
import { applyBrake } from './brake.ts';
import { decide, type Decision, mayAct } from './decide.ts';
import { traitsOf } from './exemptions.ts';
import { assess, type Context, type LeakState } from './leak-state.ts';
import { shadowFinder } from './ports.ts';
import { record, withHookReport } from './progress.ts';
import { type Review, reviewOf } from './review.ts';
import { collectedStatus, findingStatus, leakStatus, uncollectedStatus } from './status.ts';
import type { Intent, PlanInput, Policy, Work } from './types.ts';
import { entriesWithUnseen } from './unseen.ts';
import { findVetoes } from './veto.ts';

/** How long by default, and how many, collected leaks stay on show. The audit log keeps the rest. */
const COLLECTED = { keepMs: 10 * 60_000, most: 1000 };

type JudgedByKey = ReadonlyMap<string, JudgedOwner>;

export interface Plan {
  readonly ledger: Ledger;
  readonly intended: readonly Intent[];
  readonly work: readonly Work[];
  /** When a wait ends or should be checked; Infinity when nothing waits. */
  readonly wakeInMs: number;
  /** Steps that this pass found to have failed. */
  readonly failures: readonly { readonly owner: Owner; readonly step: Step }[];
  /** Suspects that are wanted again. */
  readonly cleared: number;
  /** Undefined for an owner that is not unwanted. */
  review(owner: Owner): Review | undefined;
}

/** Pure: the verdicts, the ledger and the policy give the next ledger and the work that may be done now. */
export function plan(input: PlanInput, before: Ledger, policy: Policy): Plan {
  const judged = new Map(input.answers.flatMap((answer) => answer.judged).map((one) => [ownerKey(one.owner), one]));
  const { ledger, failures } = withOutcomes({ ...before, timeMs: before.timeMs + input.elapsedMs }, input, judged);
  const brake = applyBrake(input.answers, ledger, input.elapsedMs);
  const shadowsOf = shadowFinder(input.answers.flatMap(({ claims }) => claims));
  const now: Context = { input, ledger, policy, brake, shadowsOf };

  const owners = unseenEntries(ledger, input, judged);
  const states: LeakState[] = [];
  let cleared = 0;
  for (const [key, one] of judged) {
    const entry = ledger.owners[key];
    if (one.verdict.is === 'unwanted') states.push(assess(one, one.verdict, entry, now));
    else if (one.verdict.is === 'keep') {
      owners[key] = keptEntry(one, one.verdict, entry, now);
      if (entry?.statuses.some(isOpenLeak) && !hasOnlyUnproven(one, entry)) cleared++;
    }
  }

  const removable = ({ kind }: Resource): boolean => policy.collect.has(kind);
  const due = states.filter((s) => !s.held && s.graceLeftMs === 0 && !s.wait.running && mayAct(s, policy));
  const vetoes = findVetoes(input, removable, new Map(due.map((s) => [ownerKey(s.judged.owner), s.collect])));
  const decisions = states.map((state) => {
    const key = ownerKey(state.judged.owner);
    const decision = decide(state, vetoes, now);
    owners[key] = leakEntry(state, decision, ledger.owners[key], now);
    return decision;
  });

  Object.assign(owners, entriesWithUnseen(owners, ledger.owners, input.answers, judged));

  const clusters = { ...ledger.clusters };
  let { histories } = ledger;
  for (const { source, cluster, history } of input.answers) {
    if (cluster !== undefined) clusters[source] = cluster;
    if (history !== undefined) histories = { ...histories, [source]: history };
  }
  const collected = collectedLeaks(owners, judged, now);
  return {
    ledger: { ...ledger, clusters, histories, owners, forgotten: brake.forgotten, collected },
    intended: decisions.flatMap(({ intent }) => intent ?? []),
    work: decisions.flatMap(({ work }) => work ?? []),
    wakeInMs: decisions.reduce((soonest, { wakeInMs }) => Math.min(soonest, wakeInMs ?? Infinity), Infinity),
    failures,
    cleared,
    review(owner) {
      const state = states.find((one) => ownerKey(one.judged.owner) === ownerKey(owner));
      return state && reviewOf(state, vetoes);
    },
  };
}

function withOutcomes(ledger: Ledger, input: PlanInput, judged: JudgedByKey): Pick<Plan, 'ledger' | 'failures'> {
  if (input.outcomes.length === 0 && !input.hooks?.length) return { ledger, failures: [] };
  const owners = { ...ledger.owners };
  const failures = input.outcomes.filter((outcome) => {
    const key = ownerKey(outcome.owner);
    const entry = owners[key];
    if (!entry?.wait?.progress) return false;
    const { progress, failed } = record(entry.wait.progress, outcome, judged.get(key)?.resources ?? [], ledger.timeMs);
    owners[key] = { ...entry, wait: { ...entry.wait, progress } };
    return failed;
  });
  for (const report of input.hooks ?? []) {
    const key = ownerKey(report.owner);
    const entry = owners[key];
    if (!entry?.wait?.progress) continue;
    const progress = withHookReport(entry.wait.progress, report, ledger.timeMs);
    owners[key] = { ...entry, wait: { ...entry.wait, progress } };
  }
  return { ledger: { ...ledger, owners }, failures };
}

/** Safety rule 4: what could not be seen stays as it was, and its wait stands still. */
function unseenEntries(ledger: Ledger, input: PlanInput, judged: JudgedByKey): Record<string, Entry> {
  const sighted = new Set(input.answers.filter(({ blind }) => !blind).map(({ source }) => source));
  const owners: Record<string, Entry> = {};
  for (const [key, entry] of Object.entries(ledger.owners)) {
    if (sighted.has(entry.owner.source) && judged.get(key)?.verdict.is !== 'unknown') continue;
    owners[key] = entry.wait ? { ...entry, wait: { ...entry.wait, sighted: false } } : entry;
  }
  return owners;
}

/** What is kept of an owner, whatever its verdict. */
const lasting = (judged: JudgedOwner, entry: Entry | undefined, { exempt }: Policy): Omit<Entry, 'statuses'> => ({
  owner: judged.owner,
  memo: judged.memo,
  traits: traitsOf(judged, entry, exempt),
  hold: entry?.hold,
});

function keptEntry(judged: JudgedOwner, verdict: Keep, entry: Entry | undefined, { policy, input }: Context): Entry {
  const statuses = verdict.findings.map((finding) => findingStatus(finding, judged.resources, entry, input.wall));
  return copyWith(lasting(judged, entry, policy), { statuses });
}

function leakEntry(state: LeakState, decision: Decision, entry: Entry | undefined, now: Context): Entry {
  const { judged, leaked, collect, held } = state;
  const kept = lasting(judged, entry, now.policy);
  if (leaked.length === 0) return { ...kept, statuses: [] };

  // The wait runs even for kinds that this process does not collect: another, with other flags, may share the ledger.
  const collects = leaked.some(({ kind }) => collect.has(kind));
  const finished = !collects && mayAct(state, now.policy);
  const wait: Wait = finished
    ? { ...state.wait, approval: undefined, progress: undefined }
    : { ...state.wait, progress: decision.progress };
  const isRemoved = (one: Resource): boolean =>
    collect.has(one.kind) && (!isHarmless(one) || mayAct(state, now.policy));
  const countsAsLeak = (one: Resource): boolean =>
    isRemoved(one) || !(isHarmless(one) || FINDING_KINDS.includes(one.kind));
  if (held?.reason !== 'Exempt' && leaked.some(countsAsLeak)) {
    return copyWith(kept, { wait, statuses: [leakStatus(state, decision, entry, now.input.wall)] });
  }
  // Nearly every healthy node has such a finding. Its wait rests at the grace, so that the ledger need not be written.
  const seenMs = Math.min(wait.seenMs, Math.max(state.graceMs, entry?.wait?.seenMs ?? 0));
  return { ...kept, wait: { ...wait, seenMs }, statuses: [uncollectedStatus(state, entry, now.input.wall)] };
}

/** All that the leak had is gone. What is left was never a part of it, because nothing proves that it is this node's. */
function hasOnlyUnproven({ verdict, resources }: JudgedOwner, { statuses }: Entry): boolean {
  const leaked = new Set(statuses.flatMap((status) => status.resources.map(resourceKey)));
  return verdict.reason === 'Unproven' && !resources.some((one) => leaked.has(resourceKey(one)));
}

/** A leak is Collected when its teardown had begun and this pass finds nothing left to collect. */
function collectedLeaks(
  owners: Ledger['owners'],
  judged: JudgedByKey,
  { ledger, input, policy }: Context,
): Ledger['collected'] {
  const fresh = Object.entries(notableOwners(ledger)).flatMap(([key, entry]) => {
    const { owner, wait, statuses } = entry;
    const [last] = statuses;
    if (!wait?.progress || !last || owners[key]?.wait?.progress) return [];
    const one = judged.get(key);
    const isKept = one?.verdict.is === 'keep';
    if (isKept && !hasOnlyUnproven(one, entry)) return [];
    const left = isKept ? [] : (owners[key]?.statuses.flatMap(({ resources }) => resources) ?? []);
    if (left.some(({ kind }) => policy.collect.has(kind) || APPROVABLE_KINDS.includes(kind))) return [];
    return [{ owner, status: collectedStatus(last, wait.progress.removed, input.wall), at: ledger.timeMs }];
  });
  const again = new Set(fresh.map(({ owner }) => ownerKey(owner)));
  const recent = ledger.collected.filter(
    ({ owner, at }) => ledger.timeMs - at < (policy.keepCollectedMs ?? COLLECTED.keepMs) && !again.has(ownerKey(owner)),
  );
  return [...recent, ...fresh].slice(-Math.max(COLLECTED.most, fresh.length));
}
