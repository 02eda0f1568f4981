import { openLeaks } from '../model/ledger.ts';
import { blindness } from '../model/source.ts';
import { counted, ownerLabel, tally } from '../model/text.ts';
import type { PassResult } from '../reconcile/source-planner.ts';
import { ledgerWarnings } from '../report/advice.ts';

/**
 * What `scan` and `sweep` print beside their results.
 * @param named the owners that a sweep was limited to. Only their leaks are its result.
 */
export function remarks(passResult: PassResult, named: readonly string[] = []): string[] {
  const all = openLeaks(passResult);
  const leaks = all.filter(({ owner }) => named.length === 0 || named.includes(owner.id));
  const sources = passResult.answers.map((serverAnswer) => {
    const blind = blindness(serverAnswer);
    if (blind) return `${serverAnswer.source}: blind: ${blind.message}`;
    const kept = serverAnswer.judged
      .filter(({ verdict }) => verdict.is === 'keep')
      .map(({ verdict }) => verdict.reason);
    const { length } = leaks.filter(({ owner }) => owner.source === serverAnswer.source);
    const count = `${length > 0 ? counted(length, 'leak') : 'no leaks'}${named.length > 0 ? ' among the named owners' : ''}`;
    return `${serverAnswer.source}: ${count}${kept.length > 0 ? `; left alone: ${tally(kept)}` : ''}`;
  });
  const unseen = passResult.answers.flatMap(({ unseen: one }) => (one ? `${one.daemon}: blind: ${one.message}` : []));
  const others = all.length - leaks.length;
  const unnamed = others > 0 ? [`\`allocgc scan\` shows ${counted(others, 'other leak')} that you did not name`] : [];
  return [...passResult.notes, ...ledgerWarnings(passResult.ledger), ...unnamed, ...sources, ...unseen];
}

/** A sweep waits only for the leaks that it began with, so one that is still Suspected at its end came later. */
export function lateLeaks(passResult: PassResult, startedAt: string): string[] {
  const { length } = openLeaks(passResult).filter(
    ({ status }) => status.phase === 'Suspected' && status.firstSeen > startedAt,
  );
  if (length === 0 || passResult.answers.some(blindness)) return [];
  return [`${counted(length, 'new leak')} appeared during this sweep. Run the sweep again.`];
}

export const notRemoved = (passResult: PassResult, named: readonly string[]): string[] =>
  openLeaks(passResult)
    .filter(({ owner }) => named.includes(owner.id))
    .map(({ owner, status }) => `${ownerLabel(owner)} was not removed: ${status.message}`);
