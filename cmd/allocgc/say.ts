import { ownersNamed } from '../../pkg/inspect/owners.ts';
import type { Ledger } from '../../pkg/model/ledger.ts';
import { LedgerStore } from '../../pkg/reconcile/ledger-store.ts';
import { amendLedger, paused, resumed, withHold } from '../../pkg/reconcile/say.ts';
import { isTable, renderData } from '../../pkg/report/output.ts';
import { asText } from '../../pkg/report/table.ts';
import { ownerLabel, printable } from '../../pkg/report/text.ts';
import { ring } from './agent.ts';
import { type Invocation, nodeOf } from './invocation.ts';
import { onlooker, stateDirOf, stateOf } from './machine.ts';

async function say(call: Invocation, amend: (ledger: Ledger) => Ledger): Promise<void> {
  await amendLedger(stateOf(call), amend);
  ring(stateDirOf(call));
}

async function setHold(call: Invocation, hold: boolean): Promise<number> {
  const find = (ledger: Ledger, text: string): Ledger['owners'][string] | undefined =>
    ownersNamed(text, Object.values(ledger.owners))[0];
  const stored = await new LedgerStore(stateOf(call).ledger).load();
  // Without an agent, the ledger learns of an owner only from a pass.
  const ledger = call.owners.every((text) => find(stored, text))
    ? stored
    : (await (await onlooker(call)).pass()).ledger;
  const owners = call.owners.map((text) => {
    const { owner } = find(ledger, text) ?? {};
    if (!owner)
      throw new Error(
        `no owner here is known by "${text}". \`allocgc scan -o wide\` shows their IDs, or why it cannot.`,
      );
    return owner;
  });
  await say(call, (latest) =>
    withHold(
      latest,
      owners.map(({ id }) => id),
      hold,
    ),
  );

  const { output } = call.config;
  const lines = owners.map((owner) => printable(`${ownerLabel(owner)} ${hold ? 'held' : 'released'}`));
  const results = owners.map((owner) => ({ owner, hold }));
  process.stdout.write(isTable(output) ? asText(lines) : renderData(results, output, ({ owner }) => owner.id));
  return 0;
}

async function setPause(call: Invocation, pause: boolean): Promise<number> {
  await say(call, pause ? paused : resumed);
  const [node, { output }] = [nodeOf(call), call.config];
  const line = `${printable(node)} ${pause ? 'paused' : 'resumed'}\n`;
  process.stdout.write(isTable(output) ? line : renderData([{ node, paused: pause }], output, () => node));
  return 0;
}

export const hold = (call: Invocation): Promise<number> => setHold(call, true);
export const release = (call: Invocation): Promise<number> => setHold(call, false);
export const pause = (call: Invocation): Promise<number> => setPause(call, true);
export const resume = (call: Invocation): Promise<number> => setPause(call, false);
