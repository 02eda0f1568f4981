import { stdout } from '../../pkg/host/streams.ts';
import { paint } from '../../pkg/inspect/colour.ts';
import { renderLeaks } from '../../pkg/inspect/output.ts';
import { remarks } from '../../pkg/inspect/summary.ts';
import { Table } from '../../pkg/inspect/table.ts';
import { type Ledger, openLeaks } from '../../pkg/model/ledger.ts';
import { blindness } from '../../pkg/model/source.ts';
import type { PassResult } from '../../pkg/reconcile/source-planner.ts';
import { leaksOf, unjudgedOf } from '../../pkg/report/leak.ts';
import { type Invocation, nodeOf, printRemarks } from './invocation.ts';
import { scanOnce } from './machine.ts';

export const scan = async (call: Invocation): Promise<number> => conclude(call, await scanOnce(call));

/** Prints the result of `scan` or `sweep`, and returns its exit status. */
export function conclude(call: Invocation, passResult: PassResult, collected: Ledger['collected'] = []): number {
  const { config, owners, forController } = call;
  const [node, now] = [nodeOf(call), new Date()];
  const concerns = (id: string): boolean => owners.length === 0 || owners.includes(id);
  const leaks = [...leaksOf(node, passResult.ledger, collected), ...unjudgedOf(node, passResult, now.toISOString())];
  const shown = leaks.filter(({ spec }) => concerns(spec.owner.id));
  if (!config.source && !forController)
    printRemarks([`found ${passResult.answers.map(({ source }) => source).join(', ')} on this host`]);
  const view = { table: new Table(paint), ledger: passResult.ledger, isFiltered: owners.length > 0 };
  stdout.write(renderLeaks(shown, config.output, now.getTime(), view));

  const judged = passResult.answers.flatMap((serverAnswer) => serverAnswer.judged);
  const unlisted = owners.filter((id) => !shown.some(({ spec }) => spec.owner.id === id));
  printRemarks([
    ...unlisted.map((id) => {
      const verdict = judged.find(({ owner }) => owner.id === id)?.verdict;
      return verdict ? `${id} is left alone: ${verdict.message}` : `${id} has no resources on this node`;
    }),
    ...remarks(passResult, owners),
  ]);

  if (passResult.answers.some((one) => blindness(one) ?? one.unseen)) return 1;
  const remaining = openLeaks(passResult).filter(({ owner }) => concerns(owner.id));
  return remaining.some(({ status }) => status.resources.some(({ kind }) => config.collect.has(kind))) ? 2 : 0;
}
