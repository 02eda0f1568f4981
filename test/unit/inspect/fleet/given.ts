import { Heartbeat } from '../../../../pkg/fleet/node-report.ts';
import type { NodeState } from '../../../../pkg/fleet/node-state.ts';
import type { FleetView } from '../../../../pkg/inspect/fleet/recipients.ts';
import { EMPTY_LEDGER, type Status } from '../../../../pkg/model/ledger.ts';
import type { PassResult } from '../../../../pkg/reconcile/source-planner.ts';
import { leaksOf } from '../../../../pkg/report/leak.ts';
import type { NodeReport } from '../../../../pkg/report/objects.ts';

export const TIME = '2030-01-01T00:00:00.000Z';
export const NOW = Date.parse(TIME);
export const ID = '09c23102-e455-83dc-bafe-1e302d93a753';

interface Given extends Partial<NodeState> {
  /** Those of the owner with `ID`. */
  readonly statuses?: Partial<Status>[];
  readonly says?: Partial<NodeReport['status']>;
}

export function nodeOf(name: string, { statuses = [], says, ...rest }: Given = {}): NodeState {
  const usual = { phase: 'Confirmed', reason: 'Forgotten', because: 'NotEnforced', message: 'why' } as const;
  const all = statuses.map((one) => ({ ...usual, firstSeen: TIME, since: TIME, resources: [], shadows: [], ...one }));
  const ledger = {
    ...EMPTY_LEDGER,
    owners: { [`nomad/${ID}`]: { owner: { source: 'nomad', id: ID }, statuses: all } },
  };
  const heartbeat = new Heartbeat({ node: name, mode: 'report', version: '1', sources: [], heartbeatMs: 300_000 });
  heartbeat.passed({ answers: [] } as unknown as PassResult, NOW);
  const report = heartbeat.report(ledger)!;
  return {
    key: name,
    name,
    isController: false,
    report: { ...report, status: { ...report.status, ...says } },
    writtenAt: NOW,
    leaks: leaksOf(name, ledger),
    waiting: { pause: false, holds: [] },
    hidesHolds: false,
    ...rest,
  };
}

export const viewOf = (...nodes: NodeState[]): FleetView => ({ all: nodes, nodes, isNarrowed: false, control: {} });
