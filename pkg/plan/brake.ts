import { groupBy } from '../model/group.ts';
import type { Ledger } from '../model/ledger.ts';
import { isRunning, ownerKey } from '../model/owner.ts';
import type { Judged, Survey } from '../model/source.ts';
import { FORGOTTEN } from '../model/verdict.ts';

const WINDOW_MS = 10 * 60_000;
const TOLERATED = 3;

const mayRun = (judged: Judged): boolean => judged.remote !== undefined || isRunning(judged);

export const countsForBrake = (judged: Judged): boolean =>
  judged.verdict.is === 'unwanted' && judged.verdict.reason === FORGOTTEN && mayRun(judged);

/** An agent has one population for each source. The controller has that, and one for each node. */
const populationsOf = (source: string, node: string | undefined): string[] =>
  node === undefined ? [source] : [source, `${source}/${node}`];

export interface Brake {
  readonly forgotten: Ledger['forgotten'];
  /** Whether this owner is to be braked now, if it counts. */
  readonly tripped: (judged: Judged) => boolean;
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
    const nodeOf = new Map<string, string | undefined>();
    for (const one of judged) {
      const key = ownerKey(one.owner);
      const node = one.remote?.node;
      if (mayRun(one)) nodeOf.set(key, node);
      if (one.verdict.reason === 'Wanted') window.delete(key);
      else if (!window.has(key) && turnsForgotten(ledger, one)) {
        window.set(key, { source, key, node, at: ledger.timeMs });
      }
    }
    forgotten.push(...window.values());
    if (window.size <= TOLERATED) continue;
    for (const { key, node } of window.values()) nodeOf.set(key, node);
    const populations = groupBy(nodeOf, ([, node]) => populationsOf(source, node));
    for (const [name, members] of populations) {
      const { length } = members.filter(([key]) => window.has(key));
      if (length > TOLERATED && length > members.length / 2) tripped.add(name);
    }
  }
  return {
    forgotten,
    tripped: ({ owner, remote }) => populationsOf(owner.source, remote?.node).some((name) => tripped.has(name)),
  };
}

function turnsForgotten(ledger: Ledger, judged: Judged): boolean {
  const { owner, remote, verdict } = judged;
  const { wait, statuses = [] } = ledger.owners[ownerKey(owner)] ?? {};
  if (verdict.is === 'keep') return remote?.forgotten === true && statuses.length === 0;
  const wasCounted =
    wait !== undefined && (wait.running || remote !== undefined) && statuses.some(({ reason }) => reason === FORGOTTEN);
  return countsForBrake(judged) && !wasCounted;
}
