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
  for (const id of ids) {
    const found = Object.entries(owners).find(([, { owner }]) => owner.id === id);
    if (!found) {
      throw new Error(
        `the ledger knows no owner ${id}. It takes the full ID of an owner that \`run\` or \`sweep\` has seen.`,
      );
    }
    owners[found[0]] = { ...found[1], hold: hold || undefined };
  }
  return { ...ledger, owners };
}

export const paused = (ledger: Ledger): Ledger => ({ ...ledger, paused: true });

/** Also the operator's answer to a damaged ledger. */
export const resumed = (ledger: Ledger): Ledger => ({ ...ledger, paused: false, damaged: undefined });
