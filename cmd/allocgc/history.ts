import { duration, parsed } from '../../pkg/config/values.ts';
import { stdout } from '../../pkg/host/streams.ts';
import { isTable, renderData } from '../../pkg/inspect/output.ts';
import { renderCommands, renderHistory, Table } from '../../pkg/inspect/table.ts';
import { counted } from '../../pkg/model/text.ts';
import type { CommandRecord } from '../../pkg/reconcile/audit.ts';
import { auditReader } from '../../pkg/report/audit-log.ts';
import { type Invocation, printRemarks } from './invocation.ts';
import { filterOf, keepWatching } from './listing.ts';
import { stateDirOf } from './machine.ts';

const POLL_MS = 500;

export async function history(call: Invocation): Promise<number> {
  const { options, owners } = call;
  const { output } = call.config;
  const matches = filterOf(call);
  const table = new Table();
  if (!options.commands) {
    return list(
      call,
      'steps',
      ({ records }) => records.filter(matches),
      (records) =>
        isTable(output)
          ? renderHistory(records, output === 'wide', table)
          : renderData(records, output, ({ owner }) => owner.id, options.watch),
    );
  }
  if ((options.reason ?? options.kind) !== undefined)
    throw new Error('--reason and --kind choose steps, so they do not work with --commands');
  // A pause has no owner.
  const isChosen = ({ owner }: CommandRecord): boolean =>
    owner ? matches({ owner, reason: '', resources: [] }) : owners.length === 0 && options.namespace === undefined;
  return list(
    call,
    'commands',
    ({ commands }) => commands.filter(isChosen),
    (records) =>
      isTable(output)
        ? renderCommands(records, output === 'wide', table)
        : renderData(records, output, ({ owner, command }) => owner?.id ?? command, options.watch),
  );
}

async function list<T extends { readonly time: string }>(
  call: Invocation,
  noun: string,
  choose: (lines: ReturnType<ReturnType<typeof auditReader>>) => T[],
  render: (records: readonly T[]) => string,
): Promise<number> {
  const { options } = call;
  const fromMs = Date.now() - (parsed('--since', options.since, duration(0, Infinity)) ?? Infinity);
  const readMore = auditReader(stateDirOf(call));
  const next = (): T[] => {
    const lines = readMore();
    if (lines.unreadable > 0)
      printRemarks([`skipped ${counted(lines.unreadable, 'unreadable line')} in the audit log`]);
    return choose(lines).filter(({ time }) => Date.parse(time) >= fromMs);
  };
  if (options.watch) return keepWatching(() => Promise.resolve({ text: render(next()), againInMs: POLL_MS }));

  const records = next();
  stdout.write(render(records));
  if (records.length === 0 && isTable(call.config.output))
    printRemarks([`no ${noun} found in ${stateDirOf(call)}/audit.log`]);
  return 0;
}
