import type { Ledger } from '../../pkg/model/ledger.ts';
import type { Look } from '../../pkg/reconcile/reconciler.ts';
import { blindness } from '../../pkg/reconcile/survey.ts';
import { paintFor } from '../../pkg/report/colour.ts';
import { leaksOf, unjudgedOf } from '../../pkg/report/leak.ts';
import { renderLeaks } from '../../pkg/report/output.ts';
import { stdout } from '../../pkg/report/streams.ts';
import { openLeaks, remarks } from '../../pkg/report/summary.ts';
import { type Invocation, nodeOf, tell } from './invocation.ts';

/** Prints the result of `scan` or `sweep`, and returns its exit status. */
export function conclude(call: Invocation, look: Look, collected: Ledger['collected'] = []): number {
  const { config, owners, forController } = call;
  const [node, now] = [nodeOf(call), new Date()];
  const concerns = (id: string): boolean => owners.length === 0 || owners.includes(id);
  const leaks = [...leaksOf(node, look.ledger, collected), ...unjudgedOf(node, look, now.toISOString())];
  const shown = leaks.filter(({ spec }) => concerns(spec.owner.id));
  if (!config.source && !forController)
    tell([`found ${look.surveys.map(({ source }) => source).join(', ')} on this host`]);
  stdout.write(renderLeaks(shown, config.output, now.getTime(), paintFor(process.stdout)));

  const judged = look.surveys.flatMap((survey) => survey.judged);
  const unlisted = owners.filter((id) => !shown.some(({ spec }) => spec.owner.id === id));
  tell([
    ...unlisted.map((id) => {
      const verdict = judged.find(({ owner }) => owner.id === id)?.verdict;
      return verdict ? `${id} is left alone: ${verdict.message}` : `${id} has nothing on this node`;
    }),
    ...remarks(look, owners),
  ]);

  if (look.surveys.some(blindness)) return 1;
  const remaining = openLeaks(look).filter(({ owner }) => concerns(owner.id));
  return remaining.some(({ status }) => status.resources.some(({ kind }) => config.collect.has(kind))) ? 2 : 0;
}
