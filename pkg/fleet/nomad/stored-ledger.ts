// The controller's ledger as the items of one variable: `version`, and `ledger`, which is gzip in base64.
import { gunzipSync, gzipSync } from 'node:zlib';
import { EMPTY_LEDGER, type Entry, type Ledger, notableOwners } from '../../model/ledger.ts';
import { decodeLedger, encodeLedger } from '../../reconcile/ledger-format.ts';
import { sizeOf, VERSION } from './formats.ts';
import { type Items, MAX_BYTES } from './variables.ts';

/** The rest is for the holder's name. */
const ROOM = MAX_BYTES - 1024;
const MAX_UNPACKED_BYTES = 64 * 2 ** 20;
/** The brake trips long before, and each leak stores that it did. */
const MOST_TURNS = 500;

const isHeld = ({ hold, wait, statuses }: Entry): boolean =>
  Boolean(hold ?? wait?.braked) || statuses.some(({ phase }) => phase === 'Held');

/** A cluster's wanted allocations would never fit, and the next leader learns them in its first pass. */
function worthKeeping(text: string): Ledger {
  const ledger = decodeLedger(text) ?? EMPTY_LEDGER;
  return { ...ledger, owners: notableOwners(ledger), forgotten: ledger.forgotten.slice(-MOST_TURNS) };
}

/** The same for two ledgers that differ only by a time that no longer matters, so that a Held leak costs no writes. */
export function summaryOf(text: string, graceMs: number): string {
  const ledger = worthKeeping(text);
  const isTiming = ledger.forgotten.length > 0 || ledger.collected.length > 0;
  const waits = Object.entries(ledger.owners).map(([key, { wait, ...entry }]): [string, Entry] => [
    key,
    { ...entry, wait: wait && { ...wait, seenMs: Math.min(wait.seenMs, graceMs) } },
  ]);
  return encodeLedger({
    ...ledger,
    timeMs: isTiming ? ledger.timeMs : 0,
    tickedAt: 0,
    owners: Object.fromEntries(waits),
  });
}

/** Half of the owners, the held ones first. A leak that is left out waits again, and a lost hold counts as damage. */
function halved(ledger: Ledger): Ledger {
  const rank = (entry: Entry): number => Number(!entry.hold) + Number(!isHeld(entry));
  const all = Object.entries(ledger.owners).sort(([, a], [, b]) => rank(a) - rank(b));
  const left = all.splice(Math.floor(all.length / 2));
  const damaged = left.some(([, entry]) => isHeld(entry))
    ? 'a part of it that fitted into its variable'
    : ledger.damaged;
  return { ...ledger, damaged, owners: Object.fromEntries(all), collected: [] };
}

export function packed(text = encodeLedger(EMPTY_LEDGER)): Items {
  const itemsOf = (ledger: Ledger): Items => ({
    version: VERSION,
    ledger: gzipSync(encodeLedger(ledger)).toString('base64'),
  });
  let ledger = worthKeeping(text);
  let items = itemsOf(ledger);
  if (sizeOf(items) > ROOM) items = itemsOf((ledger = { ...ledger, collected: [] }));
  while (sizeOf(items) > ROOM && Object.keys(ledger.owners).length > 0) items = itemsOf((ledger = halved(ledger)));
  return items;
}

/** The ledger's text. What cannot be unpacked is returned as a damaged ledger, which holds every leak. */
export function ledgerIn({ version, ledger = '' }: Items = {}, path: string): string {
  if (Number(version) > Number(VERSION))
    throw new Error(`${path} has format ${version}, which needs a later release of allocgc`);
  try {
    return gunzipSync(Buffer.from(ledger, 'base64'), { maxOutputLength: MAX_UNPACKED_BYTES }).toString();
  } catch {
    return '';
  }
}
