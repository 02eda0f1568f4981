import { open } from 'node:fs/promises';
import { posix } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import type { ServiceDefinition } from '@grpc/proto-loader';

const MAX_MESSAGE_BYTES = 128 * 1024 * 1024;
const CONNECT_MS = 5000;

/** A socket's address holds 107 bytes, which a path under a data directory can exceed. A descriptor's path never does. */
export async function throughDescriptor<T>(socket: string, use: (address: string) => Promise<T>): Promise<T> {
  const directory = await open(posix.dirname(socket), 'r');
  try {
    return await use(`/proc/self/fd/${directory.fd}/${posix.basename(socket)}`);
  } finally {
    await directory.close();
  }
}

export interface Call {
  readonly socket: string;
  readonly method: string;
  readonly request: object;
  readonly timeoutMs: number;
  /** Status codes that are no failure. They give undefined. */
  readonly tolerated?: readonly number[];
  /** Called once the connection stands, with no wait before the request. If it throws, nothing is sent. */
  readonly lastCheck?: () => void;
}

export const GRPC = { deadlineExceeded: 4, notFound: 5, resourceExhausted: 8 };

export class GrpcError extends Error {
  readonly code: number;

  constructor(code: number, message: string) {
    super(message);
    this.code = code;
  }
}

type Send = (call: Omit<Call, 'socket'>) => Promise<unknown>;

export interface GrpcService {
  (call: Call): Promise<unknown>;
  /** Makes many calls over one connection. */
  connect<T>(socket: string, use: (send: Send) => Promise<T>): Promise<T>;
}

/** A gRPC service on Unix sockets. The libraries are large, so they are loaded with the first call. */
export function grpcService(proto: URL, service: string): GrpcService {
  let loaded: ServiceDefinition | undefined;
  const connect: GrpcService['connect'] = async (socket, use) => {
    const { default: grpc } = await import('@grpc/grpc-js');
    const { default: loader } = await import('@grpc/proto-loader');
    const methods = (loaded ??= loader.loadSync(fileURLToPath(proto), { defaults: true })[
      service
    ] as ServiceDefinition);

    return throughDescriptor(socket, (address) => {
      const client = new grpc.Client(`unix://${address}`, grpc.credentials.createInsecure(), {
        // Descriptor numbers come round again, so no connection may be shared by its address.
        'grpc.use_local_subchannel_pool': 1,
        'grpc.enable_http_proxy': 0,
        'grpc.max_receive_message_length': MAX_MESSAGE_BYTES,
      });
      const send: Send = async ({ method, request, timeoutMs, tolerated, lastCheck }) => {
        if (lastCheck) {
          await promisify(client.waitForReady.bind(client))(Date.now() + CONNECT_MS);
          lastCheck();
        }
        return new Promise((resolve, reject) => {
          if (!methods[method]) throw new Error(`${service} has no method ${method}`);
          const { path, requestSerialize, responseDeserialize } = methods[method];
          const options = { deadline: Date.now() + timeoutMs };
          client.makeUnaryRequest(path, requestSerialize, responseDeserialize, request, options, (error, reply) => {
            if (!error || tolerated?.includes(error.code)) resolve(reply);
            else reject(new GrpcError(error.code, `${method}: ${error.message.slice(0, 300)}`));
          });
        });
      };
      return use(send).finally(() => client.close());
    });
  };
  return Object.assign((call: Call) => connect(call.socket, (send) => send(call)), { connect });
}
