import { groupBy } from '../model/group.ts';
import type { Ledger } from '../model/ledger.ts';
import { isRunning, livenessOf, ownerKey } from '../model/owner.ts';
import { isData } from '../model/resource.ts';
import type { BrakeFacts, JudgedOwner, ServerAnswer } from '../model/source.ts';

const WINDOW_MS = 10 * 60_000;
const TOLERATED = 3;

type Turn = Ledger['forgotten'][number];

const factsOf = (judged: JudgedOwner): BrakeFacts =>
  judged.brakeFacts ?? { mayRun: isRunning(judged), forgotten: judged.verdict.reason === 'Forgotten' };

export const mayRun = (judged: JudgedOwner): boolean => factsOf(judged).mayRun;
const hasData = ({ resources }: JudgedOwner): boolean => resources.some(isData);
const isForgotten = (judged: JudgedOwner): boolean => factsOf(judged).forgotten;

export const countsForBrake = (judged: JudgedOwner): boolean => isForgotten(judged) && mayRun(judged);
export const countsForDataBrake = (judged: JudgedOwner): boolean => isForgotten(judged) && hasData(judged);

/** It may run, so it counts towards the limit for running owners. Its own hold is `RuntimeUnseen`. */
const isUnseen = (judged: JudgedOwner): boolean => isForgotten(judged) && livenessOf(judged).is === 'unknown';

/** A source's owners are one population, and those of each node another. */
const populationsOf = (source: string, node: string | undefined): string[] =>
  node === undefined ? [source] : [source, `${source}/${node}`];

export interface Brake {
  readonly forgotten: Ledger['forgotten'];
  /** Whether this owner is to be braked now, if it counts. */
  readonly tripped: (judged: JudgedOwner) => boolean;
  /** The same for its directory. Dead owners with a directory count for this, and for nothing else. */
  readonly trippedForData: (judged: JudgedOwner) => boolean;
}

/** The populations in which too many were forgotten. */
function overLimit(source: string, present: readonly JudgedOwner[], turns: readonly Turn[]): string[] {
  if (turns.length <= TOLERATED) return [];
  const turned = new Set(turns.map(({ key }) => key));
  const nodeOf = new Map([
    ...present.map(({ owner, brakeFacts }) => [ownerKey(owner), brakeFacts?.node] as const),
    ...turns.map(({ key, node }) => [key, node] as const),
  ]);
  return [...groupBy(nodeOf, ([, node]) => populationsOf(source, node))].flatMap(([name, members]) => {
    const { length } = members.filter(([key]) => turned.has(key));
    return length > TOLERATED && length > members.length / 2 ? [name] : [];
  });
}

/**
 * Safety rule 6. Owners stay in the window after they are collected, so a slow mass disappearance trips it too.
 * The window does not age while its source is blind.
 */
export function applyBrake(answers: readonly ServerAnswer[], ledger: Ledger, elapsedMs: number): Brake {
  const [tripped, trippedForData] = [new Set<string>(), new Set<string>()];
  const forgotten = ledger.forgotten.filter(
    ({ source }) => !answers.some((serverAnswer) => serverAnswer.source === source),
  );
  for (const { source, judged, blind } of answers) {
    const before = ledger.forgotten.filter((turn) => turn.source === source);
    if (blind) {
      forgotten.push(...before.map((turn) => ({ ...turn, at: turn.at + elapsedMs })));
      continue;
    }
    const window = new Map(before.filter(({ at }) => ledger.timeMs - at <= WINDOW_MS).map((turn) => [turn.key, turn]));
    for (const one of judged) {
      const key = ownerKey(one.owner);
      const turn = (): Turn => ({ source, key, node: one.brakeFacts?.node, at: ledger.timeMs });
      const known = window.get(key);
      if (one.verdict.reason === 'Wanted') window.delete(key);
      else if ((!known || known.dead) && turnsForgotten(ledger, one)) window.set(key, turn());
      else if (!known && (countsForDataBrake(one) || isUnseen(one)) && !wasForgotten(ledger, one))
        window.set(key, { ...turn(), dead: true });
    }
    const turns = [...window.values()];
    forgotten.push(...turns);
    const [running, withData] = [judged.filter(mayRun), judged.filter((one) => mayRun(one) || hasData(one))];
    const unseen = new Set(judged.filter(isUnseen).map(({ owner }) => ownerKey(owner)));
    const runningTurns = turns.filter(({ dead, key }) => !dead || unseen.has(key));
    for (const name of overLimit(source, running, runningTurns)) tripped.add(name);
    for (const name of overLimit(source, withData, turns)) trippedForData.add(name);
  }
  const isIn =
    (names: ReadonlySet<string>) =>
    ({ owner, brakeFacts }: JudgedOwner): boolean =>
      populationsOf(owner.source, brakeFacts?.node).some((name) => names.has(name));
  return { forgotten, tripped: isIn(tripped), trippedForData: isIn(new Set([...tripped, ...trippedForData])) };
}

function wasForgotten(ledger: Ledger, { owner }: JudgedOwner): boolean {
  const { wait, statuses = [] } = ledger.owners[ownerKey(owner)] ?? {};
  return wait !== undefined && statuses.some(({ reason }) => reason === 'Forgotten');
}

function turnsForgotten(ledger: Ledger, judged: JudgedOwner): boolean {
  const { wait, statuses = [] } = ledger.owners[ownerKey(judged.owner)] ?? {};
  const wasCounted =
    judged.verdict.is === 'keep'
      ? statuses.length > 0
      : wasForgotten(ledger, judged) && wait?.running === isRunning(judged);
  return countsForBrake(judged) && !wasCounted;
}
