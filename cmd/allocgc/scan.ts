import { Reconciler } from '../../pkg/reconcile/reconciler.ts';
import type { Invocation } from './invocation.ts';
import { realMachine } from './machine.ts';
import { conclude } from './result.ts';

export async function scan(call: Invocation): Promise<number> {
  const { grace, collect, interval } = call.config;
  const reconciler = new Reconciler(
    await realMachine(call),
    { mode: 'look', graceMs: grace, collect, maxBackoffMs: 0 },
    interval,
  );
  return conclude(call, await reconciler.scan());
}
