import { isFleetBraked, isPaused, type Ledger } from '../model/ledger.ts';
import { ownerKey } from '../model/owner.ts';
import type { Work } from '../plan/types.ts';
import type { LedgerStore } from './ledger-store.ts';
import { newStops, type StoreCommands } from './store-commands.ts';

/** Returns a check of whether an operator has stopped any of this work since it was planned. The check does not wait. */
export type Permission = (batch: readonly Work[]) => () => boolean;

/** Safety rule 9: reads the ledger and the store's commands as they are at the moment of each check. */
export const permission =
  (store: LedgerStore, commands?: () => StoreCommands): Permission =>
  (batch) => {
    const keys = new Set(batch.map(({ owner }) => ownerKey(owner)));
    let allowedBy: Ledger | undefined;
    return () => {
      const ledger = store.loadNow();
      if (ledger !== allowedBy && !batch.every((work) => allows(ledger, work))) return false;
      allowedBy = ledger;
      const { pause, brake, holds } = newStops(ledger, commands?.());
      return !pause && !holds.some((key) => keys.has(key)) && !(brake && batch.some(({ isBrakeable }) => isBrakeable));
    };
  };

function allows(ledger: Ledger, { owner, approved, isBrakeable }: Work): boolean {
  const entry = ledger.owners[ownerKey(owner)];
  if (isPaused(ledger) || entry?.hold) return false;
  if (isBrakeable && isFleetBraked(ledger)) return false;
  return approved ? entry?.wait?.approval !== undefined : ledger.damaged === undefined;
}
