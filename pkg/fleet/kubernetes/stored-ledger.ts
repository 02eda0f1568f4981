// In a cluster the controller has no disk. Each of its objects carries its share of the ledger, in the ledger's format.
import { EMPTY_LEDGER, type Entry, type Ledger, notableOwners } from '../../model/ledger.ts';
import { ownerKey } from '../../model/owner.ts';
import { decodeLedger, encodeLedger } from '../../reconcile/ledger-format.ts';
import type { LedgerFile } from '../../reconcile/ledger-store.ts';
import type { Leak, NodeReport } from '../../report/objects.ts';
import type { ObjectApi } from './api.ts';

/** Past these, an object would grow too large. The brake trips long before, and each leak stores that it did. */
const MOST = { turns: 500, holds: 1000 };
const WHERE = "the controller's objects";

/** Ledger time starts again with each leader, so a share holds no time but the wait, and that only up to the grace. */
export function shareOfLeak(graceMs: number, ledger: Ledger, { metadata: { name }, spec, status }: Leak): string {
  const key = ownerKey(spec.owner);
  const [entry, applied] = [ledger.owners[key], ledger.applied?.[name]];
  const share = { ...EMPTY_LEDGER, applied: applied && { [name]: applied } };
  if (status.phase === 'Collected' || !entry) {
    const collected = ledger.collected.filter(({ owner }) => ownerKey(owner) === key).map((one) => ({ ...one, at: 0 }));
    return encodeLedger({ ...share, collected });
  }
  const { wait } = entry;
  const timeless = wait && {
    ...wait,
    seenMs: Math.min(wait.seenMs, graceMs),
    progress: wait.progress && { startedAt: 0, signalled: [], removed: wait.progress.removed },
  };
  return encodeLedger({ ...share, owners: { [key]: { ...entry, wait: timeless } } });
}

/** The part that belongs to no single leak. It repeats the holds, since they must outlast their objects. */
export function shareOfReport(ledger: Ledger): string {
  const held = Object.entries(notableOwners(ledger)).filter(([, { hold }]) => hold);
  const holds = held
    .slice(0, MOST.holds)
    .map(([key, { owner, memo, traits }]): [string, Entry] => [key, { owner, memo, traits, hold: true, statuses: [] }]);
  return encodeLedger({
    ...ledger,
    timeMs: 0,
    tickedAt: 0,
    owners: Object.fromEntries(holds),
    applied: Object.fromEntries(Object.entries(ledger.applied ?? {}).filter(([, { owner }]) => owner === undefined)),
    forgotten: ledger.forgotten.slice(-MOST.turns).map((turn) => ({ ...turn, at: 0 })),
    collected: [],
  });
}

/** Puts the shares together. One that cannot be read may have had a hold in it, as a damaged file may. */
export function ledgerOf(report: string | undefined, leaks: readonly string[]): Ledger {
  const [base, ...shares] = [report ?? encodeLedger(EMPTY_LEDGER), ...leaks].map(decodeLedger);
  const all = [base, ...shares].flatMap((share) => share ?? []);
  return {
    ...(base ?? EMPTY_LEDGER),
    ...(all.length <= leaks.length && { damaged: WHERE }),
    owners: Object.fromEntries(all.flatMap(({ owners }) => Object.entries(owners))),
    applied: Object.fromEntries(all.flatMap(({ applied }) => Object.entries(applied ?? {}))),
    collected: all.flatMap(({ collected }) => collected),
  };
}

/** The ledger of one term. The reporter stores it a moment later, and that delay can only make a wait longer. */
export function ledgerInMemory(first: Ledger): LedgerFile {
  let text = encodeLedger(first);
  return {
    path: WHERE,
    read: () => Promise.resolve(text),
    write: (next) => Promise.resolve(void (text = next)),
    setAside: () => Promise.resolve(WHERE),
  };
}

/** The ledger that the last leader left in its objects. */
export async function inheritLedger(api: ObjectApi, node: string): Promise<LedgerFile> {
  const [leaks, reports] = await Promise.all([
    api.list<Leak>({ kind: 'Leak', node }),
    api.list<NodeReport>({ kind: 'NodeReport', node }),
  ]);
  const shares = leaks.items.flatMap(({ status }) => status?.ledger ?? []);
  return ledgerInMemory(ledgerOf(reports.items[0]?.status?.ledger, shares));
}
