import { z } from 'zod';
import type { Host } from '../../host/host.ts';
import { GRPC, grpcService } from '../grpc.ts';
import { conform } from '../shape.ts';

const CALL_MS = 10_000;
const HOST_NETWORK = 2;

const runtime = grpcService(new URL('sandbox.proto', import.meta.url), 'runtime.v1.RuntimeService');
const modes = z.object({ options: z.object({ network: z.number() }).nullish() });
const reply = z.object({
  status: z.object({ linux: z.object({ namespaces: modes.nullish() }).nullish() }).nullish(),
  info: z.record(z.string(), z.string()),
});

/** The names of a sandbox's network namespace. Undefined when it has one, and the runtime does not say which. */
export type FindNamespaces = (endpoint: string, sandbox: string) => Promise<readonly string[] | undefined>;

/** Each runtime has its own format for a verbose status, so that is searched for paths. */
export const namespaceFinder =
  (host: Host): FindNamespaces =>
  async (endpoint, id) => {
    const call = { method: 'PodSandboxStatus', request: { id, verbose: true }, timeoutMs: CALL_MS };
    const socket = host.at(host.resolve(endpoint));
    const sandbox = conform(reply.optional(), await runtime({ ...call, socket, tolerated: [GRPC.notFound] }));
    if (!sandbox || sandbox.status?.linux?.namespaces?.options?.network === HOST_NETWORK) return [];
    return (
      Object.values(sandbox.info)
        .join()
        .match(/(?<=\/netns\/)[\w-]+/g) ?? undefined
    );
  };
