// What is wrong with a task that is Wanted or Stopping. allocgc only reports these.
import type { Finding } from '../../model/reason.ts';
import { stopMsOf, type Task } from './api.ts';

const STUCK_MS = 5 * 60_000;

export function stuckStopping(record: Task, serverTimeMs: number): Finding[] {
  const quietMs = serverTimeMs - Date.parse(record.UpdatedAt ?? '');
  if (!(quietMs > 2 * stopMsOf(record) + STUCK_MS)) return [];
  const message = `it should have stopped long ago; \`docker inspect ${record.ID}\` on a manager, and this engine's log, show why it has not`;
  return [{ reason: 'StuckStopping', message }];
}

export function brokenNetwork(record: Task, networks: readonly string[] | undefined): Finding[] {
  const { Status, NetworksAttachments, ServiceID = '' } = record;
  if (Status.State !== 'running' || !networks) return [];
  const addressed = (NetworksAttachments ?? []).filter(({ Addresses }) => Addresses?.length);
  const missing = addressed.map(({ Network }) => Network.Spec.Name).filter((name) => !networks.includes(name));
  if (missing.length === 0) return [];
  const message = `its container is not connected to network ${missing.join(', ')}; \`docker service update --force ${ServiceID}\` replaces it`;
  return [{ reason: 'BrokenNetwork', message }];
}
