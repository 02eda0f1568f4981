import { once } from 'node:events';
import { connect } from 'node:net';
import { CSI_CALL_MS, type PluginCall } from '../../model/kinds/storage.ts';
import { GRPC, grpcService, throughDescriptor } from '../grpc.ts';

const PROBE_MS = 2000;
const METHODS = { unpublish: 'NodeUnpublishVolume', unstage: 'NodeUnstageVolume' };

const node = grpcService(new URL('csi.proto', import.meta.url), 'csi.v1.Node');

export function isListening(socket: string): Promise<boolean> {
  const probe = async (address: string): Promise<boolean> => {
    const connection = connect(address);
    await once(connection, 'connect', { signal: AbortSignal.timeout(PROBE_MS) }).finally(() => connection.destroy());
    return true;
  };
  return throughDescriptor(socket, probe).catch(() => false);
}

/** A volume that the plugin does not know, and that is not mounted, has nothing left to release. */
export function callPlugin(
  step: keyof typeof METHODS,
  call: PluginCall,
  mounted = true,
  lastCheck?: () => void,
): Promise<unknown> {
  const { socket, ...request } = call;
  const tolerated = mounted ? [] : [GRPC.notFound];
  return node({ socket, method: METHODS[step], request, timeoutMs: CSI_CALL_MS, tolerated, lastCheck });
}
