import { z } from 'zod';
import { grpcService } from '../grpc.ts';

/** Other sources wait for the leases too, so a runtime that hangs is not waited for. */
const CALL_MS = 2000;

const runtime = grpcService(new URL('cri.proto', import.meta.url), 'runtime.v1.RuntimeService');
const status = z.object({ info: z.object({ cniconfig: z.string().default('{}') }) });
const cniConfig = z.object({ PluginConfDir: z.string().optional() });

/** The directory that a runtime reads its CNI configs from. Only containerd tells. */
export async function askCniDirectory(socket: string): Promise<string | undefined> {
  const reply = await runtime({ socket, method: 'Status', request: { verbose: true }, timeoutMs: CALL_MS });
  return cniConfig.parse(JSON.parse(status.parse(reply).info.cniconfig)).PluginConfDir;
}
