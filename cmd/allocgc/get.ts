import { existsSync } from 'node:fs';
import { stdout } from '../../pkg/host/streams.ts';
import { paint } from '../../pkg/inspect/colour.ts';
import { isTable, renderLeaks } from '../../pkg/inspect/output.ts';
import { Table } from '../../pkg/inspect/table.ts';
import type { Ledger } from '../../pkg/model/ledger.ts';
import { blindness } from '../../pkg/model/source.ts';
import { messageOf } from '../../pkg/model/verdict.ts';
import { LedgerStore } from '../../pkg/reconcile/ledger-store.ts';
import { ledgerWarnings } from '../../pkg/report/advice.ts';
import { leaksOf } from '../../pkg/report/leak.ts';
import type { Leak } from '../../pkg/report/objects.ts';
import { NO_PASS_YET } from '../../pkg/report/routes.ts';
import { agentStatus } from './agent.ts';
import { type Invocation, nodeOf, printRemarks } from './invocation.ts';
import { keepWatching, leakFilterOf, leakSummary, onlyNew } from './listing.ts';
import { scanOnce, stateOf } from './machine.ts';

const POLL_MS = { ledger: 500, ownPass: 5000 };

interface Reading {
  readonly ledger: Ledger;
  readonly againInMs: number;
  /** Why it may be out of date. */
  readonly trouble?: string;
}

/** An agent keeps its own ledger current. Without one, this command makes a pass that writes nothing. */
async function read(call: Invocation): Promise<Reading> {
  const { isController, trouble } = (await agentStatus(call.config)) ?? {};
  const file = stateOf(call).ledger;
  const ledger = await new LedgerStore(file).load();
  // An agent that has made a pass and left no ledger here has another --state-dir.
  const isCurrent = trouble === undefined ? existsSync(file.path) : trouble !== NO_PASS_YET;
  if (isController === call.forController && isCurrent) {
    const whose = isController ? "controller's" : "agent's";
    return { ledger, againInMs: POLL_MS.ledger, trouble: trouble && `the ${whose} last pass failed: ${trouble}` };
  }

  const failed = (why?: string): string | undefined => why && `this command's own pass failed: ${why}`;
  try {
    const passResult = await scanOnce(call);
    const blind = passResult.answers.map(blindness).find(Boolean);
    return { ledger: passResult.ledger, againInMs: POLL_MS.ownPass, trouble: failed(blind?.message) };
  } catch (error) {
    return { ledger, againInMs: POLL_MS.ownPass, trouble: failed(messageOf(error)) };
  }
}

const remarksOn = ({ ledger, trouble }: Reading): string[] => [
  ...(trouble === undefined ? [] : [`there may be leaks that are not listed, since ${trouble}`]),
  ...ledgerWarnings(ledger),
];

type Render = (leaks: readonly Leak[], reading: Reading) => string;

export async function get(call: Invocation): Promise<number> {
  const { options } = call;
  const { output } = call.config;
  const matches = leakFilterOf(call);
  const chosen = ({ ledger }: Reading): Leak[] => leaksOf(nodeOf(call), ledger, ledger.collected).filter(matches);
  const table = new Table(paint);
  const isFiltered = call.owners.length > 0 || (options.reason ?? options.kind) !== undefined;
  const render: Render = (leaks, { ledger }) =>
    renderLeaks(leaks, output, Date.now(), { table, ledger, isFiltered, watch: options.watch });
  if (options.watch) return watch(call, chosen, render);

  const reading = await read(call);
  const leaks = chosen(reading);
  stdout.write(render(leaks, reading));
  printRemarks(remarksOn(reading));
  if (reading.trouble !== undefined) return 1;
  if (leaks.length === 0 && isTable(output)) printRemarks(['no leaks found']);
  return 0;
}

function watch(call: Invocation, chosen: (reading: Reading) => Leak[], render: Render): Promise<number> {
  const [changed, newRemarks] = [onlyNew(leakSummary), onlyNew((remark: string) => remark)];
  return keepWatching(async () => {
    const reading = await read(call);
    printRemarks(newRemarks(remarksOn(reading)));
    return { text: render(changed(chosen(reading)), reading), againInMs: reading.againInMs };
  });
}
