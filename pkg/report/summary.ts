import { groupBy } from '../model/group.ts';
import { isOpenLeak, type Ledger, type Status } from '../model/ledger.ts';
import type { Owner } from '../model/owner.ts';
import { type Resource, type ResourceRef, STEPS } from '../model/resource.ts';
import type { Look } from '../reconcile/reconciler.ts';
import { blindness } from '../reconcile/survey.ts';
import { stopOf } from '../plan/stop.ts';
import type { Intent } from '../plan/types.ts';
import { shortId } from './text.ts';

export const openLeaks = ({ ledger }: Pick<Look, 'ledger'>): { owner: Owner; status: Status }[] =>
  Object.values(ledger.owners).flatMap(({ owner, statuses }) =>
    statuses.filter(isOpenLeak).map((status) => ({ owner, status })),
  );

export const shadowedPorts = (look: Pick<Look, 'ledger'>): Set<number> =>
  new Set(openLeaks(look).flatMap(({ status }) => status.shadows));

export const isBraking = ({ owners }: Ledger): boolean =>
  Object.values(owners).some(({ wait, statuses }) => wait?.braked && !wait.approval && statuses.some(isOpenLeak));

export const counted = (n: number, noun: string): string => `${n} ${noun}${n === 1 ? '' : 's'}`;

/** As "2 wanted, 1 stopping". */
export const tally = (words: readonly string[]): string =>
  [...groupBy(words, (word) => [word])].map(([word, { length }]) => `${length} ${word.toLowerCase()}`).join(', ');

export const damageWarning = (path: string): string =>
  `the ledger was damaged (kept as ${path}), and its holds are lost. Nothing is removed until you answer: hold what must stay, then \`allocgc resume\`.`;

/** What stops every removal on the node. */
export const ledgerWarnings = ({ damaged, paused }: Ledger): string[] => [
  ...(damaged === undefined ? [] : [damageWarning(damaged)]),
  ...(paused ? ['this node is paused: nothing is removed until `allocgc resume`.'] : []),
];

/** What `scan` and `sweep` say beside their results. */
export function remarks(look: Look): string[] {
  const sources = look.surveys.map((survey) => {
    const blind = blindness(survey);
    if (blind) return `${survey.source}: blind: ${blind.message}`;
    const kept = survey.judged.filter(({ verdict }) => verdict.is === 'keep').map(({ verdict }) => verdict.reason);
    const { length } = openLeaks(look).filter(({ owner }) => owner.source === survey.source);
    return `${survey.source}: ${length > 0 ? counted(length, 'leak') : 'no leaks'}${kept.length > 0 ? `; left alone: ${tally(kept)}` : ''}`;
  });
  return [...look.notes, ...ledgerWarnings(look.ledger), ...sources];
}

/** A process is shown by its PID alone. */
export const describeResource = ({ kind, id, detail }: ResourceRef): string =>
  `${kind} ${shortId(id).replace(/^(\d+)@\d+$/, '$1')}: ${detail}`;

/** The steps of one teardown, as `sweep --dry-run` and `explain` print them. */
export function describeSteps({ verdict, resources }: Pick<Intent, 'verdict' | 'resources'>): string[] {
  const tierOf = ({ task }: Resource): number => stopOf(verdict.stop, task).tier;
  const live = resources.filter((one) => one.live).sort((a, b) => tierOf(a) - tierOf(b));
  const delayMs = live.length > 0 ? (verdict.stop?.delayMs ?? 0) : 0;
  return [
    ...(delayMs > 0 ? [`wait out the shutdown delay of ${delayMs / 1000}s`] : []),
    ...live.map(({ kind, detail, task }) => {
      const { signal = 'its stop signal', timeoutMs } = stopOf(verdict.stop, task);
      return `stop ${kind} ${detail}: ${signal}, then SIGKILL after ${timeoutMs / 1000}s`;
    }),
    ...STEPS.flatMap((step) => resources.filter((one) => one.step === step)).map(
      (resource) => `remove ${describeResource(resource)}`,
    ),
  ];
}
