import type { Machine } from '../../pkg/reconcile/reconciler.ts';
import { rehearse, sweep as sweepNode, type SweepOptions } from '../../pkg/reconcile/sweep.ts';
import { changeLog, createLogger } from '../../pkg/report/log.ts';
import { isTable } from '../../pkg/report/output.ts';
import { describeSteps } from '../../pkg/report/summary.ts';
import { printable, shortId } from '../../pkg/report/text.ts';
import { type Invocation, policyOf, tell } from './invocation.ts';
import { realMachine } from './machine.ts';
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
  const listener = progress ?? changeLog(createLogger(config.logLevel));
  const { look, collected } = await sweepNode(machine, options, listener).finally(() => progress?.stop());
  return conclude(call, look, collected);
}

async function dryRun(call: Invocation, machine: Machine, options: SweepOptions): Promise<number> {
  const { look, work } = await rehearse(machine, options);
  const status = conclude(call, look);
  const steps = work.flatMap((intent) => describeSteps(intent).map((step) => `${shortId(intent.owner.id)}: ${step}`));
  if (steps.length === 0) return status;
  const lines = ['', 'After the grace, sweep would:', ...steps];
  if (!isTable(call.config.output)) tell(lines);
  else process.stdout.write(`${lines.map(printable).join('\n')}\n`);
  return status;
}
