import type { Ledger } from '../model/ledger.ts';
import { isRunning, ownerKey } from '../model/owner.ts';
import type { Judged, Survey } from '../model/source.ts';
import { FORGOTTEN } from '../model/verdict.ts';

const WINDOW_MS = 10 * 60_000;
const TOLERATED = 3;

export const countsForBrake = (judged: Judged): boolean =>
  judged.verdict.is === 'unwanted' && judged.verdict.reason === FORGOTTEN && isRunning(judged);

export interface Brake {
  readonly forgotten: Ledger['forgotten'];
  /** The sources whose running, Forgotten owners are to be braked now. */
  readonly tripped: ReadonlySet<string>;
}

/**
 * Safety rule 6. Owners stay in the window after they are collected, so a slow mass disappearance trips it too.
 * The window does not age while its source is blind.
 */
export function applyBrake(surveys: readonly Survey[], ledger: Ledger, elapsedMs: number): Brake {
  const tripped = new Set<string>();
  const forgotten = ledger.forgotten.filter(({ source }) => !surveys.some((survey) => survey.source === source));
  for (const { source, judged, blind } of surveys) {
    const before = ledger.forgotten.filter((turn) => turn.source === source);
    if (blind) {
      forgotten.push(...before.map((turn) => ({ ...turn, at: turn.at + elapsedMs })));
      continue;
    }
    const window = new Map(before.filter(({ at }) => ledger.timeMs - at <= WINDOW_MS).map((turn) => [turn.key, turn]));
    const population = new Set<string>();
    for (const one of judged) {
      const key = ownerKey(one.owner);
      if (isRunning(one)) population.add(key);
      if (one.verdict.reason === 'Wanted') window.delete(key);
      else if (countsForBrake(one) && !window.has(key) && !wasCounted(ledger, key)) {
        window.set(key, { source, key, at: ledger.timeMs });
      }
    }
    for (const key of window.keys()) population.add(key);
    if (window.size > TOLERATED && window.size > population.size / 2) tripped.add(source);
    forgotten.push(...window.values());
  }
  return { forgotten, tripped };
}

function wasCounted(ledger: Ledger, key: string): boolean {
  const entry = ledger.owners[key];
  return entry?.wait?.running === true && entry.statuses.some(({ reason }) => reason === FORGOTTEN);
}
