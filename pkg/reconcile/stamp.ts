// Safety rule 9. A sent command may wait for a long time, or come back with a restored snapshot. So each one carries the
// stamp that its operator saw, and one that allows a removal counts only if nobody has stopped anything here since.
import { randomUUID } from 'node:crypto';
import type { SentCommand } from '../model/fleet.ts';
import type { Ledger } from '../model/ledger.ts';

/** A count would start again in a new ledger, and then match the stamps of old commands. */
export const withNewStamp = (ledger: Ledger): Ledger => ({ ...ledger, stamp: randomUUID() });

const stopsPart = ({ stamp = '', damaged }: Ledger): string => `${[stamp, damaged ?? []].flat().join(' ')}|`;
const listPart = ({ taken }: Ledger): string => `|${taken?.at(-1) ?? ''}`;

/** For the node's report. */
export const stampOf = (ledger: Ledger): string => stopsPart(ledger) + listPart(ledger);

export const hasStamp = (ledger: Ledger, { stamp }: SentCommand): boolean => stamp.startsWith(stopsPart(ledger));

/**
 * Whether the new commands may be older than those that the ledger has taken, because the list was replaced.
 * @param first is the first command that the ledger has not taken
 */
export function isFromAnotherList(ledger: Ledger, sent: readonly SentCommand[], first?: SentCommand): boolean {
  const last = ledger.taken?.at(-1);
  if (last === undefined || !first) return false;
  return !sent.some(({ id }) => id === last) && !first.stamp.endsWith(listPart(ledger));
}
