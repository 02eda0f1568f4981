import { once } from 'node:events';
import { open } from 'node:fs/promises';
import { connect } from 'node:net';
import { posix } from 'node:path';

const CALL_MS = 30_000;
const PROBE_MS = 2000;
const METHODS = { unpublish: '/csi.v1.Node/NodeUnpublishVolume', unstage: '/csi.v1.Node/NodeUnstageVolume' };

export interface PluginCall {
  readonly socket: string;
  /** The storage provider's ID, not the scheduler's. */
  readonly volumeId: string;
  /** The target or staging path, as the plugin sees it. */
  readonly path: string;
}

/** A socket's address holds 107 bytes, which a path under a data directory can exceed. A descriptor's path never does. */
async function through<T>(socket: string, use: (address: string) => Promise<T>): Promise<T> {
  const directory = await open(posix.dirname(socket), 'r');
  try {
    return await use(`/proc/self/fd/${directory.fd}/${posix.basename(socket)}`);
  } finally {
    await directory.close();
  }
}

export function isListening(socket: string): Promise<boolean> {
  const probe = async (address: string): Promise<boolean> => {
    const connection = connect(address);
    await once(connection, 'connect', { signal: AbortSignal.timeout(PROBE_MS) }).finally(() => connection.destroy());
    return true;
  };
  return through(socket, probe).catch(() => false);
}

/** Both requests have the volume's ID as field 1 and the path as field 2, and both replies are empty. */
export async function callPlugin(step: keyof typeof METHODS, { socket, volumeId, path }: PluginCall): Promise<void> {
  // gRPC is large, and most nodes never need it.
  const [grpc, { default: protobuf }] = await Promise.all([import('@grpc/grpc-js'), import('protobufjs/minimal.js')]);
  const stringField = (number: number): number => (number << 3) | 2;
  const request = protobuf.Writer.create()
    .uint32(stringField(1))
    .string(volumeId)
    .uint32(stringField(2))
    .string(path)
    .finish();
  const method = METHODS[step];

  await through(socket, async (address) => {
    // Descriptor numbers come round again, so no connection may be shared by its address.
    const options = { 'grpc.use_local_subchannel_pool': 1, 'grpc.enable_http_proxy': 0 };
    const client = new grpc.Client(`unix://${address}`, grpc.credentials.createInsecure(), options);
    await new Promise<void>((resolve, reject) => {
      const deadline = Date.now() + CALL_MS;
      client.makeUnaryRequest(
        method,
        (bytes: Uint8Array) => Buffer.from(bytes),
        () => undefined,
        request,
        { deadline },
        (error) => (error ? reject(new Error(`${posix.basename(method)}: ${error.message.slice(0, 300)}`)) : resolve()),
      );
    }).finally(() => client.close());
  });
}
