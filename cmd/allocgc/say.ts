import type { Ledger } from '../../pkg/model/ledger.ts';
import { amendLedger, paused, resumed, withHold } from '../../pkg/reconcile/say.ts';
import type { Invocation } from './invocation.ts';
import { stateOf } from './machine.ts';

async function say(call: Invocation, amend: (ledger: Ledger) => Ledger, done: string): Promise<number> {
  await amendLedger(stateOf(call), amend);
  process.stdout.write(`${done}\n`);
  return 0;
}

export const hold = (call: Invocation): Promise<number> =>
  say(call, (ledger) => withHold(ledger, call.owners, true), 'held');
export const release = (call: Invocation): Promise<number> =>
  say(call, (ledger) => withHold(ledger, call.owners, false), 'released');
export const pause = (call: Invocation): Promise<number> => say(call, paused, 'paused');
export const resume = (call: Invocation): Promise<number> => say(call, resumed, 'resumed');
