import type { Cause, Finding, KeepReason } from '../../model/reason.ts';
import { stopMsOf, type Task } from './api.ts';
import type { Facts } from './verdict.ts';

const STUCK_MS = 5 * 60_000;

function stuckStopping(record: Task, { serverTimeMs }: Facts): Finding[] {
  const quietMs = serverTimeMs - Date.parse(record.UpdatedAt ?? '');
  if (!(quietMs > 2 * stopMsOf(record) + STUCK_MS)) return [];
  const message = `it should have stopped long ago; \`docker inspect ${record.ID}\` on a manager, and this engine's log, show why it has not`;
  return [{ reason: 'StuckStopping', message }];
}

function brokenNetwork({ Status, NetworksAttachments, ServiceID = '' }: Task, { onHost }: Facts): Finding[] {
  const { networks } = onHost;
  if (Status.State !== 'running' || !networks) return [];
  const addressed = (NetworksAttachments ?? []).filter(({ Addresses }) => Addresses?.length);
  const missing = addressed.map(({ Network }) => Network.Spec.Name).filter((name) => !networks.includes(name));
  if (missing.length === 0) return [];
  const message = `its container is not connected to network ${missing.join(', ')}; run \`docker service update --force ${ServiceID}\` to replace it`;
  return [{ reason: 'BrokenNetwork', message }];
}

/** What is wrong with a task that is Wanted or Stopping. None of it is ever acted on. */
export function findingsOf({ reason }: Cause<KeepReason>, facts: Facts): Finding[] {
  const { record } = facts;
  return record ? (reason === 'Stopping' ? stuckStopping : brokenNetwork)(record, facts) : [];
}
