import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { readConnection } from '../../../pkg/source/nomad/connection.ts';
import { httpTransport } from '../../../pkg/source/nomad/http.ts';
import type { Workload } from '../../sim/workload.ts';
import { World } from '../../sim/world.ts';

export async function serving<T>(answer: RequestListener, use: (address: string) => Promise<T>): Promise<T> {
  const server = createServer(answer).listen(0, '127.0.0.1');
  await once(server, 'listening');
  try {
    return await use(`127.0.0.1:${(server.address() as AddressInfo).port}`);
  } finally {
    server.closeAllConnections();
    server.close();
  }
}

export const nomadAt = (NOMAD_ADDR: string, env = {}) => httpTransport(() => readConnection({ NOMAD_ADDR, ...env }));

export function deleteNode(world: World, ...workloads: Workload[]): void {
  world.client.kill();
  world.servers.state.node = undefined;
  for (const workload of workloads) world.servers.update(workload, { desired: 'stop', status: 'lost' });
  world.oracle.observe();
}
