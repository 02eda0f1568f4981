import type { Machine } from '../../pkg/reconcile/reconciler.ts';
import { rehearse, sweep as sweepNode, type SweepOptions } from '../../pkg/reconcile/sweep.ts';
import { allOf } from '../../pkg/report/listeners.ts';
import { changeLog, createLogger } from '../../pkg/report/log.ts';
import { isTable } from '../../pkg/report/output.ts';
import { stdout } from '../../pkg/report/streams.ts';
import { describeSteps, lateLeaks, shadowedPorts } from '../../pkg/report/summary.ts';
import { asText } from '../../pkg/report/table.ts';
import { printable, shortId } from '../../pkg/report/text.ts';
import { ring } from './agent.ts';
import { type Invocation, policyOf, tell } from './invocation.ts';
import { realMachine, stateDirOf } from './machine.ts';
import { conclude } from './result.ts';

export async function sweep(call: Invocation): Promise<number> {
  const { config, owners } = call;
  const options = { ...policyOf(config), named: new Set(owners) };
  const machine = await realMachine(call);
  if (call.options.dryRun) return dryRun(call, machine, options);
  if (owners.length > 0) await rehearse(machine, options);

  const progress = process.stderr.isTTY
    ? (await import('../../pkg/report/progress.ts')).progressLine(config.grace)
    : undefined;
  const startedAt = new Date().toISOString();
  const taken = new Set<number>();
  const listener = allOf(progress ?? changeLog(createLogger(config.logLevel)), {
    looked: (look) => shadowedPorts(look).forEach((port) => taken.add(port)),
  });
  const { look, collected } = await sweepNode(machine, options, listener).finally(() => progress?.stop());
  wakeAgent(call);
  // The ledger also shows what earlier sweeps collected.
  const status = conclude(
    call,
    look,
    collected.filter(({ status: { since } }) => since >= startedAt),
  );
  const stillTaken = shadowedPorts(look);
  const freed = status === 1 ? [] : [...taken].filter((port) => !stillTaken.has(port));
  tell(freed.map((port) => `port ${port} no longer leads to a leak`));
  if (owners.length === 0) tell(lateLeaks(look, startedAt));
  return status;
}

/** So that its metrics and reports show at once what the sweep did. */
function wakeAgent(call: Invocation): void {
  try {
    ring(stateDirOf(call));
  } catch {
    // Its next pass does the same.
  }
}

async function dryRun(call: Invocation, machine: Machine, options: SweepOptions): Promise<number> {
  const { look, work } = await rehearse(machine, options);
  const status = conclude(call, look);
  const steps = work.flatMap((intent) => describeSteps(intent).map((step) => `${shortId(intent.owner.id)}: ${step}`));
  if (steps.length === 0) return status;
  const lines = ['', 'After the grace, sweep would:', ...steps];
  if (!isTable(call.config.output)) tell(lines);
  else stdout.write(asText(lines.map(printable)));
  return status;
}
