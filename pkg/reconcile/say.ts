import type { Ledger } from '../model/ledger.ts';
import { LedgerStore } from './ledger-store.ts';
import type { Machine } from './reconciler.ts';

/** Changes the ledger on an operator's word, beside a running agent or without one. */
export async function amendLedger(
  machine: Pick<Machine, 'ledger' | 'lock'>,
  amend: (ledger: Ledger) => Ledger,
): Promise<void> {
  const release = await machine.lock();
  try {
    const store = new LedgerStore(machine.ledger);
    await store.save(amend(await store.load()));
  } finally {
    release();
  }
}

export function withHold(ledger: Ledger, ids: readonly string[], hold: boolean): Ledger {
  const owners = { ...ledger.owners };
  let { heard } = ledger;
  for (const id of ids) {
    const found = Object.entries(owners).find(([, { owner }]) => owner.id === id);
    if (!found) throw new Error(`${id} has nothing left on this node`);
    owners[found[0]] = { ...found[1], hold: hold || undefined };
    if (hold) heard = releasesHeard(heard, found[0]);
  }
  return { ...ledger, owners, heard };
}

export const paused = (ledger: Ledger): Ledger => ({ ...ledger, paused: true, heard: releasesHeard(ledger.heard) });

/** A release that waits on an object is older than a hold given here, and must not undo it. */
const releasesHeard = (heard: Ledger['heard'], owner?: string): Ledger['heard'] =>
  heard &&
  Object.fromEntries(
    Object.entries(heard).map(([name, last]) => [name, last.owner === owner ? { ...last, hold: false } : last]),
  );

/** Also the operator's answer to a damaged ledger. */
export const resumed = (ledger: Ledger): Ledger => ({ ...ledger, paused: false, damaged: undefined });
