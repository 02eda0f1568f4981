// nomad-reporters.ts COUNT HEARTBEAT_S PORT: many simulated agents that report to Nomad. The port tells what they did.
import { randomUUID } from 'node:crypto';
import { subscribe } from 'node:diagnostics_channel';
import { createServer } from 'node:http';
import pLimit from 'p-limit';
import { PATHS } from '../../../pkg/fleet/nomad/paths.ts';
import { nomadStore } from '../../../pkg/fleet/nomad/store.ts';
import { variablesClient } from '../../../pkg/fleet/nomad/variables-client.ts';
import type { Variables } from '../../../pkg/fleet/nomad/variables.ts';
import { isFleetPaused } from '../../../pkg/model/ledger.ts';
import type { Listener } from '../../../pkg/reconcile/reconciler.ts';
import { readConnection } from '../../../pkg/source/nomad/connection.ts';
import { startAgent } from './simulated-agent.ts';

export interface Tally {
  requests: number;
  heartbeats: number;
  otherWrites: number;
  /** When each agent read the fleet's pause, from which moment it starts no step, and when its ledger had it. */
  readonly pause: { readonly read: number[]; readonly stored: number[] };
}

const STARTS_AT_ONCE = 50;
const [count, heartbeatS, port] = process.argv.slice(2).map(Number);
const connection = readConnection(process.env);
const tally: Tally = { requests: 0, heartbeats: 0, otherWrites: 0, pause: { read: [], stored: [] } };
const listener: Listener = { commanded: (_, ledger) => isFleetPaused(ledger) && tally.pause.stored.push(Date.now()) };
const common = { intervalMs: 30_000, heartbeatMs: heartbeatS * 1000, leaks: () => true, listener };

/** One agent's client. A write is a heartbeat only if the last one was a whole period earlier. */
function countingClient(): Variables {
  const variables = variablesClient(() => connection, 'default');
  let lastBeat = NaN;
  const write: Variables['write'] = (request, signal) => {
    const beat = Date.parse(JSON.parse(request.items.report ?? '{}').status?.heartbeat);
    tally[beat - lastBeat >= common.heartbeatMs ? 'heartbeats' : 'otherWrites']++;
    lastBeat = beat || lastBeat;
    return variables.write(request, signal);
  };
  let hasRead = false;
  const read: Variables['read'] = async (request, signal) => {
    const reply = await variables.read(request, signal);
    if (request.path !== PATHS.control || !reply.variable || hasRead) return reply;
    hasRead = true;
    tally.pause.read.push(Date.now());
    return reply;
  };
  return { ...variables, write, read };
}

subscribe('http.client.request.start', () => tally.requests++);
await pLimit(STARTS_AT_ONCE).map(Array(count).keys(), (n) =>
  startAgent(nomadStore(countingClient()), { node: `node-${n}`, nodeId: randomUUID(), ...common }),
);
createServer((_, response) => response.end(JSON.stringify(tally))).listen(port, '127.0.0.1');
