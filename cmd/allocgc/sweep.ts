import { stdout } from '../../pkg/host/streams.ts';
import { approvalOf } from '../../pkg/inspect/approval.ts';
import { isTable } from '../../pkg/inspect/output.ts';
import { describeSteps } from '../../pkg/inspect/steps.ts';
import { lateLeaks, notRemoved } from '../../pkg/inspect/summary.ts';
import { asText } from '../../pkg/inspect/table.ts';
import { type Ledger, shadowedPorts } from '../../pkg/model/ledger.ts';
import { ownerKey } from '../../pkg/model/owner.ts';
import { printable, shortId } from '../../pkg/model/text.ts';
import type { TakenCommand } from '../../pkg/reconcile/audit.ts';
import type { Machine } from '../../pkg/reconcile/reconciler.ts';
import { withCommand } from '../../pkg/reconcile/sent-commands.ts';
import { planSweep, sweep as sweepNode, type SweepOptions } from '../../pkg/reconcile/sweep.ts';
import { leaksOf } from '../../pkg/report/leak.ts';
import { allOf } from '../../pkg/report/listeners.ts';
import { changeLog, createLogger } from '../../pkg/report/log.ts';
import { wakeAgent } from './agent.ts';
import { type Invocation, nodeOf, policyOf, printRemarks } from './invocation.ts';
import { realMachine, stateDirOf } from './machine.ts';
import { originOf, recordCommands } from './origin.ts';
import { conclude } from './scan.ts';

export async function sweep(call: Invocation): Promise<number> {
  const { config, owners } = call;
  const options = { ...policyOf(config), named: new Set(owners), operator: originOf(call).by };
  const machine = await realMachine(call);
  if (call.options.dryRun) return dryRun(call, machine, options);
  if (owners.length > 0) await recordApprovals(call, (await planSweep(machine, options)).passResult.ledger);

  const progress = process.stderr.isTTY
    ? (await import('../../pkg/inspect/progress.ts')).progressLine(config.grace)
    : undefined;
  const startedAt = new Date().toISOString();
  const taken = new Set<number>();
  const listener = allOf(progress ?? changeLog(createLogger(config.logLevel), owners), {
    planned: (passResult) => shadowedPorts(passResult).forEach((port) => taken.add(port)),
  });
  const { passResult, collected } = await sweepNode(machine, options, listener).finally(() => progress?.stop());
  try {
    wakeAgent(stateDirOf(call));
  } catch {
    // Waking only makes the agent's metrics and reports show the result sooner.
  }
  // The ledger also shows what earlier sweeps collected.
  const ownCollected = collected.filter(({ status: { since } }) => since >= startedAt);
  const status = conclude(call, passResult, ownCollected);
  const stillTaken = shadowedPorts(passResult);
  const freed = status === 1 ? [] : [...taken].filter((port) => !stillTaken.has(port));
  printRemarks(freed.map((port) => `port ${port} no longer leads to a leak`));
  printRemarks(owners.length === 0 ? lateLeaks(passResult, startedAt) : notRemoved(passResult, owners));
  return status;
}

async function recordApprovals(call: Invocation, ledger: Ledger): Promise<void> {
  const origin = originOf(call);
  const given = leaksOf(nodeOf(call), ledger)
    .filter(({ spec: { owner } }) => call.owners.includes(owner.id) && ledger.owners[ownerKey(owner)]?.wait)
    .map((leak): TakenCommand => {
      const next = withCommand(ledger, approvalOf(leak));
      const refused = typeof next === 'string' ? next : undefined;
      return { command: 'approve', owner: leak.spec.owner, refused, ...origin };
    });
  await recordCommands(stateDirOf(call), given);
}

async function dryRun(call: Invocation, machine: Machine, options: SweepOptions): Promise<number> {
  const { passResult, work } = await planSweep(machine, options);
  const status = conclude(call, passResult);
  const steps = work.flatMap((intent) => describeSteps(intent).map((step) => `${shortId(intent.owner.id)}: ${step}`));
  if (steps.length === 0) return status;
  const lines = ['', 'After the grace period, sweep would:', ...steps];
  if (!isTable(call.config.output)) printRemarks(lines);
  else stdout.write(asText(lines.map(printable)));
  return status;
}
