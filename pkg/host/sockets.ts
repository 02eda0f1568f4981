import type { ProcessFacts } from '../model/kinds/runtime.ts';
import { readText, unlessAbsent } from './files.ts';
import { descriptorsOf } from './processes.ts';

/** The state in which each table shows a socket that waits for peers. */
const WAITING = { tcp: '0A', tcp6: '0A', udp: '07', udp6: '07' };

/** The processes that have this port of the host open. */
export function listenersOn(port: number, processes: readonly ProcessFacts[]): ProcessFacts[] {
  const sockets = Object.entries(WAITING).flatMap(([table, waiting]) =>
    (unlessAbsent(() => readText(`/proc/self/net/${table}`)) ?? '')
      .split('\n')
      .map((line) => line.trim().split(/\s+/))
      .filter(([, local, , state]) => state === waiting && parseInt(local?.split(':')[1] ?? '', 16) === port)
      .map((fields) => `socket:[${fields[9] ?? ''}]`),
  );
  if (sockets.length === 0) return [];
  return processes.filter((one) => descriptorsOf(one).some((target) => sockets.includes(target)));
}
