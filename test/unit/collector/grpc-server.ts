// A gRPC server that stands in for a runtime or a CSI plugin.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { afterAll } from '@jest/globals';
import { scratch } from '../scratch.ts';

export const { Server, ServerCredentials, status } = createRequire(import.meta.url)('@grpc/grpc-js');
const servers: { forceShutdown(): void }[] = [];
afterAll(() => {
  for (const server of servers) server.forceShutdown();
});

/** A gRPC server that keeps the bytes of each request, and answers with an empty message or with `failure`. */
export async function standIn(name: string, ...methods: string[]) {
  const peer = { socket: join(scratch, name), requests: [] as Buffer[], failure: undefined as object | undefined };
  const server = new Server();
  const same = (bytes: Buffer) => bytes;
  const answer = ({ request }: { request: Buffer }, done: (error: unknown, reply: Buffer) => void) => {
    peer.requests.push(request);
    done(peer.failure, Buffer.alloc(0));
  };
  for (const method of methods) server.register(method, answer, same, same, 'unary');
  await new Promise((bound) => server.bindAsync(`unix://${peer.socket}`, ServerCredentials.createInsecure(), bound));
  servers.push(server);
  return peer;
}
