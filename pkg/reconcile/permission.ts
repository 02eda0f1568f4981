import type { Ledger } from '../model/ledger.ts';
import { ownerKey } from '../model/owner.ts';
import type { Work } from '../plan/types.ts';
import type { LedgerStore } from './ledger-store.ts';
import { newHolds, type OperatorCommand } from './object-commands.ts';

/** Returns a check of whether an operator has stopped any of this work since it was planned. The check does not wait. */
export type Permission = (batch: readonly Work[]) => () => boolean;

/** Safety rule 9: reads the ledger and the objects as they are at the moment of each check. */
export const permission =
  (store: LedgerStore, commands?: () => readonly OperatorCommand[] | undefined): Permission =>
  (batch) => {
    const keys = new Set(batch.map(({ owner }) => ownerKey(owner)));
    let allowedBy: Ledger | undefined;
    return () => {
      const ledger = store.loadNow();
      if (ledger !== allowedBy && !batch.every((work) => allows(ledger, work))) return false;
      allowedBy = ledger;
      return !newHolds(ledger, commands?.() ?? []).some(({ owner }) => owner === undefined || keys.has(owner));
    };
  };

function allows(ledger: Ledger, { owner, approved }: Work): boolean {
  const entry = ledger.owners[ownerKey(owner)];
  if (ledger.paused || entry?.hold) return false;
  return approved ? entry?.wait?.approval !== undefined : ledger.damaged === undefined;
}
