import { duration, parsed } from '../../pkg/config/values.ts';
import { stdout } from '../../pkg/host/streams.ts';
import { isTable, renderData } from '../../pkg/inspect/output.ts';
import { renderHistory, Table } from '../../pkg/inspect/table.ts';
import { counted } from '../../pkg/model/text.ts';
import type { AuditRecord } from '../../pkg/reconcile/audit.ts';
import { auditReader } from '../../pkg/report/audit-log.ts';
import { type Invocation, printRemarks } from './invocation.ts';
import { filterOf, keepWatching } from './listing.ts';
import { stateDirOf } from './machine.ts';

const POLL_MS = 500;

export async function history(call: Invocation): Promise<number> {
  const { options } = call;
  const { output } = call.config;
  const matches = filterOf(call);
  const fromMs = Date.now() - (parsed('--since', options.since, duration(0, Infinity)) ?? Infinity);
  const readMore = auditReader(stateDirOf(call));
  const table = new Table();

  const next = (): AuditRecord[] => {
    const { records, unreadable } = readMore();
    if (unreadable > 0) printRemarks([`skipped ${counted(unreadable, 'unreadable line')} in the audit log`]);
    return records.filter((record) => matches(record) && Date.parse(record.time) >= fromMs);
  };
  const render = (records: readonly AuditRecord[]): string =>
    isTable(output)
      ? renderHistory(records, output === 'wide', table)
      : renderData(records, output, ({ owner }) => owner.id, options.watch);
  if (options.watch) return keepWatching(() => Promise.resolve({ text: render(next()), againInMs: POLL_MS }));

  const records = next();
  stdout.write(render(records));
  if (records.length === 0 && isTable(output)) printRemarks([`no steps found in ${stateDirOf(call)}/audit.log`]);
  return 0;
}
