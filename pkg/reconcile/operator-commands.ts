import type { Shown } from '../model/fleet.ts';
import {
  type AppliedCommand,
  type Approval,
  type Entry,
  isFleetPaused,
  isPaused,
  type Ledger,
} from '../model/ledger.ts';
import { type Owner, ownerKey } from '../model/owner.ts';
import { Blind } from '../model/verdict.ts';
import { type LedgerFile, LedgerStore } from './ledger-store.ts';
import { withNewStamp } from './stamp.ts';

/** Stores an operator's command, beside a running agent or without one. It never waits for the host lock. */
export async function amendLedger(state: { ledger: LedgerFile }, amend: (ledger: Ledger) => Ledger): Promise<Ledger> {
  return (await new LedgerStore(state.ledger).update((ledger) => ({ ledger: amend(ledger) }))).ledger;
}

/** Adds the owners that no pass has recorded yet, so that they can be held. */
export function withOwners(ledger: Ledger, owners: readonly Owner[]): Ledger {
  const added = owners.flatMap((owner): [string, Entry][] =>
    ledger.owners[ownerKey(owner)] ? [] : [[ownerKey(owner), { owner, statuses: [] }]],
  );
  return { ...ledger, owners: { ...ledger.owners, ...Object.fromEntries(added) } };
}

export function withHold(ledger: Ledger, ids: readonly string[], hold: boolean): Ledger {
  const owners = { ...ledger.owners };
  let { applied } = ledger;
  for (const id of ids) {
    const found = Object.entries(owners).filter(([, { owner }]) => owner.id === id);
    if (found.length === 0) throw new Error(`${id} has nothing left on this node`);
    for (const [key, entry] of found) {
      owners[key] = { ...entry, hold: hold || undefined };
      if (hold) applied = withoutPendingRelease(applied, key);
    }
  }
  const next = { ...ledger, owners, applied };
  return hold ? withNewStamp(next) : next;
}

/** Undefined when this is not the leak that was shown. The planner ends the approval if the verdict has changed. */
export function withApproval(entry: Entry, shown: Shown, from: Pick<Approval, 'by' | 'operator'>): Entry | undefined {
  if (!entry.wait || !entry.statuses.some(({ firstSeen }) => firstSeen === shown.firstSeen)) return undefined;
  return { ...entry, wait: { ...entry.wait, approval: { verdict: shown.verdict, releases: shown.releases, ...from } } };
}

export const paused = (ledger: Ledger): Ledger =>
  withNewStamp(withoutApprovals({ ...ledger, paused: true, applied: withoutPendingRelease(ledger.applied) }));

/** Also allows removals again after the ledger was damaged. */
export function resumed(ledger: Ledger): Ledger {
  const next = { ...ledger, paused: false, damaged: undefined };
  return ledger.paused ? withoutPendingApprovals(next) : next;
}

/** An approval that waits on an object was given during the pause, and must not count as new. */
export const withoutPendingApprovals = (ledger: Ledger): Ledger =>
  withoutApprovals({ ...ledger, applied: mapApplied(ledger.applied, (last) => ({ ...last, approved: true })) });

/** Safety rule 9: a pause cancels every approval. A teardown that one had begun needs a new approval. */
export function withoutApprovals(ledger: Ledger): Ledger {
  const owners = { ...ledger.owners };
  for (const [key, entry] of Object.entries(owners)) if (entry.wait?.approval) owners[key] = unapproved(entry);
  return { ...ledger, owners };
}

export function refuseApprovalWhilePaused(ledger: Ledger, approve: ReadonlySet<string>): void {
  if (!isPaused(ledger) || approve.size === 0) return;
  const [what, flag] = isFleetPaused(ledger) ? ['the fleet', ' --fleet'] : ['this node', ''];
  throw new Blind(
    'Paused',
    `${what} is paused, so nothing was approved. Run \`allocgc resume${flag}\`, then try again.`,
  );
}

export const unapproved = (entry: Entry): Entry => ({
  ...entry,
  wait: entry.wait && { ...entry.wait, approval: undefined, progress: undefined },
});

/** A release that waits on an object is older than a hold given here, and must not undo it. */
const withoutPendingRelease = (applied: Ledger['applied'], owner?: string): Ledger['applied'] =>
  mapApplied(applied, (last) => (last.owner === owner ? { ...last, hold: false } : last));

const mapApplied = (applied: Ledger['applied'], change: (last: AppliedCommand) => AppliedCommand): Ledger['applied'] =>
  applied && Object.fromEntries(Object.entries(applied).map(([name, last]) => [name, change(last)]));
