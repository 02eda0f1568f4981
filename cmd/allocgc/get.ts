import { listOf, oneOf, parsed } from '../../pkg/config/values.ts';
import { type Ledger, PHASES } from '../../pkg/model/ledger.ts';
import { messageOf } from '../../pkg/model/verdict.ts';
import { LedgerStore } from '../../pkg/reconcile/ledger-store.ts';
import { blindness } from '../../pkg/reconcile/survey.ts';
import { paintFor } from '../../pkg/report/colour.ts';
import { leaksOf } from '../../pkg/report/leak.ts';
import type { Leak } from '../../pkg/report/objects.ts';
import { idOfLeak, isTable, renderData, renderLeaks } from '../../pkg/report/output.ts';
import { stdout } from '../../pkg/report/streams.ts';
import { ledgerWarnings } from '../../pkg/report/summary.ts';
import { renderTable, Table } from '../../pkg/report/table.ts';
import { agentMode } from './agent.ts';
import { type Invocation, nodeOf, tell } from './invocation.ts';
import { filterOf, keepWatching } from './listing.ts';
import { onlooker, stateOf } from './machine.ts';

const AGAIN_MS = { ledger: 500, look: 5000 };

interface Reading {
  readonly ledger: Ledger;
  readonly againInMs: number;
  /** Why it may be out of date. */
  readonly trouble?: string;
}

/** An agent keeps the ledger current. Without one, it takes a look. */
async function read(call: Invocation): Promise<Reading> {
  const ledger = await new LedgerStore(stateOf(call).ledger).load();
  if (await agentMode(call.config)) return { ledger, againInMs: AGAIN_MS.ledger };
  try {
    const look = await (await onlooker(call)).scan();
    return {
      ledger: look.ledger,
      againInMs: AGAIN_MS.look,
      trouble: look.surveys.map(blindness).find(Boolean)?.message,
    };
  } catch (error) {
    return { ledger, againInMs: AGAIN_MS.look, trouble: messageOf(error) };
  }
}

const remarksOn = ({ ledger, trouble }: Reading): string[] => [
  ...(trouble === undefined ? [] : [`this may be out of date, since no agent runs and a look failed: ${trouble}`]),
  ...ledgerWarnings(ledger),
];

export async function get(call: Invocation): Promise<number> {
  const { output } = call.config;
  const passes = filterOf(call);
  const phases = parsed('--phase', call.options.phase, listOf(oneOf(...PHASES)));
  const chosen = ({ ledger }: Reading): Leak[] =>
    leaksOf(nodeOf(call), ledger, ledger.collected).filter(
      ({ spec, status }) => passes({ ...spec, ...status }) && (phases?.includes(status.phase) ?? true),
    );
  if (call.options.watch) return watch(call, chosen);

  const reading = await read(call);
  const leaks = chosen(reading);
  stdout.write(renderLeaks(leaks, output, Date.now(), paintFor(process.stdout)));
  tell([...remarksOn(reading), ...(leaks.length === 0 && isTable(output) ? ['no leaks found'] : [])]);
  return 0;
}

function watch(call: Invocation, chosen: (reading: Reading) => Leak[]): Promise<number> {
  const { output } = call.config;
  const table = new Table(paintFor(process.stdout));
  const gistOf = ({ metadata, status }: Leak): string =>
    JSON.stringify([metadata.name, status.phase, status.message, status.hold]);
  let before = new Set<string>();
  return keepWatching(async () => {
    const reading = await read(call);
    const [leaks, remarks] = [chosen(reading), remarksOn(reading)];
    tell(remarks.filter((remark) => !before.has(remark)));
    const changed = leaks.filter((leak) => !before.has(gistOf(leak)));
    before = new Set([...leaks.map(gistOf), ...remarks]);
    const text = isTable(output)
      ? renderTable(changed, output === 'wide', Date.now(), table)
      : renderData(changed, output, idOfLeak, true);
    return { text, againInMs: reading.againInMs };
  });
}
