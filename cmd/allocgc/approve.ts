import { stdout } from '../../pkg/host/streams.ts';
import { approvalOf, refusePrefix, stillKept, whyNotApprovable } from '../../pkg/inspect/approval.ts';
import { isTable, renderData } from '../../pkg/inspect/output.ts';
import { asText } from '../../pkg/inspect/table.ts';
import type { Origin } from '../../pkg/model/fleet.ts';
import type { Ledger } from '../../pkg/model/ledger.ts';
import { ownerKey } from '../../pkg/model/owner.ts';
import { ownerLabel, printable, quoted } from '../../pkg/model/text.ts';
import { LedgerStore } from '../../pkg/reconcile/ledger-store.ts';
import { refuseApprovalWhilePaused } from '../../pkg/reconcile/operator-commands.ts';
import { withCommand } from '../../pkg/reconcile/sent-commands.ts';
import { leaksOf } from '../../pkg/report/leak.ts';
import type { Leak } from '../../pkg/report/objects.ts';
import { agentStatus, wakeAgent } from './agent.ts';
import { type Invocation, nodeOf, printRemarks } from './invocation.ts';
import { stateDirOf, stateOf } from './machine.ts';
import { originOf, recordCommands } from './origin.ts';

const refusal = ({ spec }: Leak, why = ''): Error => new Error(`${ownerLabel(spec.owner)} was not approved: ${why}`);

function leakNamed(id: string, ledger: Ledger, node: string): Leak {
  const all = leaksOf(node, ledger, ledger.collected);
  refusePrefix(
    id,
    all.map(({ spec }) => spec.owner),
  );
  const own = all.filter(({ spec }) => spec.owner.id === id);
  const leak = own.find((one) => whyNotApprovable(one) === undefined);
  if (own[0] && !leak) throw refusal(own[0], whyNotApprovable(own[0]));
  if (!leak) {
    const otherwise = `If no agent runs here, \`allocgc sweep ${quoted(id)}\` approves a leak and removes it.`;
    throw new Error(`the ledger has no leak with the ID "${id}". \`allocgc get -o wide\` lists the IDs. ${otherwise}`);
  }
  if (ledger.owners[ownerKey(leak.spec.owner)]?.statuses.some(({ heldBy }) => heldBy === 'Exempt'))
    throw refusal(leak, leak.status.message);
  return leak;
}

/** All of them, or none. */
function withApprovals(before: Ledger, call: Invocation, origin: Origin): { ledger: Ledger; leaks: Leak[] } {
  const ids = new Set(call.owners);
  refuseApprovalWhilePaused(before, ids);
  const leaks = [...ids].map((id) => leakNamed(id, before, nodeOf(call)));
  const ledger = leaks.reduce((last, leak) => {
    const next = withCommand(last, { ...approvalOf(leak), ...origin });
    if (typeof next === 'string') throw refusal(leak, next);
    return next;
  }, before);
  return { ledger, leaks };
}

export async function approve(call: Invocation): Promise<number> {
  const origin = originOf(call);
  const store = new LedgerStore(stateOf(call).ledger);
  // A refusal must not create a state directory.
  withApprovals(await store.load(), call, origin);
  const { leaks } = await store.update((ledger) => withApprovals(ledger, call, origin));
  const owners = leaks.map(({ spec }) => spec.owner);
  await recordCommands(
    stateDirOf(call),
    owners.map((owner) => ({ command: 'approve', owner, ...origin })),
  );
  wakeAgent(stateDirOf(call));

  const { output } = call.config;
  const lines = owners.map((owner) => printable(`${ownerLabel(owner)} approved`));
  const results = owners.map((owner) => ({ owner, approved: true }));
  stdout.write(isTable(output) ? asText(lines) : renderData(results, output, ({ owner }) => owner.id));
  printRemarks(leaks.flatMap((leak) => stillKept(leak) ?? []));
  if ((await agentStatus(call.config))?.isController !== call.forController) {
    const who = call.forController ? 'controller' : 'agent';
    printRemarks([`no ${who} answers on --listen. Nothing is removed until one runs, or you run \`allocgc sweep\`.`]);
  }
  return 0;
}
