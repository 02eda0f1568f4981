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

/** The leaks past their grace, less those that an operator keeps on purpose with a hold or a pause. */
export const overdueLeaks = ({ owners, paused }: Ledger): Status[] =>
  Object.values(owners).flatMap(({ hold, statuses }) =>
    paused || hold ? [] : statuses.filter((status) => isOpenLeak(status) && status.phase !== 'Suspected'),
  );

export const shadowedPorts = (look: Pick<Look, 'ledger'>): Set<number> =>
  new Set(openLeaks(look).flatMap(({ status }) => status.shadows));

export const isBraking = ({ owners }: Ledger): boolean =>
  Object.values(owners).some(({ wait, statuses }) =>
    statuses.some((status) => isOpenLeak(status) && (status.because === 'Brake' || (wait?.braked && !wait.approval))),
  );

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

/**
 * What `scan` and `sweep` say beside their results.
 * @param named the owners that a sweep was limited to. Only their leaks are its result.
 */
export function remarks(look: Look, named: readonly string[] = []): string[] {
  const all = openLeaks(look);
  const leaks = all.filter(({ owner }) => named.length === 0 || named.includes(owner.id));
  const sources = look.surveys.map((survey) => {
    const blind = blindness(survey);
    if (blind) return `${survey.source}: blind: ${blind.message}`;
    const kept = survey.judged.filter(({ verdict }) => verdict.is === 'keep').map(({ verdict }) => verdict.reason);
    const { length } = leaks.filter(({ owner }) => owner.source === survey.source);
    const count = `${length > 0 ? counted(length, 'leak') : 'no leaks'}${named.length > 0 ? ' among the named owners' : ''}`;
    return `${survey.source}: ${count}${kept.length > 0 ? `; left alone: ${tally(kept)}` : ''}`;
  });
  const others = all.length - leaks.length;
  const unnamed = others > 0 ? [`\`allocgc scan\` shows ${counted(others, 'other leak')} that you did not name`] : [];
  return [...look.notes, ...ledgerWarnings(look.ledger), ...unnamed, ...sources];
}

/** A sweep waits only for the leaks that it began with, so one that is still Suspected at its end came later. */
export function lateLeaks(look: Look, startedAt: string): string[] {
  const { length } = openLeaks(look).filter(
    ({ status }) => status.phase === 'Suspected' && status.firstSeen > startedAt,
  );
  if (length === 0 || look.surveys.some(blindness)) return [];
  return [
    `${counted(length, 'new leak')} appeared during this sweep, which did not wait for that grace. Run it again.`,
  ];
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
