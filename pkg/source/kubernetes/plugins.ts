import { readdirSync } from 'node:fs';
import { z } from 'zod';
import { isListening } from '../../collector/csi/plugin.ts';
import { unlessAbsent } from '../../host/files.ts';
import { grpcService } from '../../collector/grpc.ts';
import type { Host } from '../../host/host.ts';

const REGISTRY_MS = 2000;

/** Gives the socket of a driver under this kubelet root. */
export type FindPlugin = (driver: string, root: string) => Promise<string | undefined>;

const registration = grpcService(new URL('registration.proto', import.meta.url), 'pluginregistration.Registration');
const info = z.object({ name: z.string(), endpoint: z.string() });

/** Finds the socket of a CSI driver that answers: in its usual place, or where it has told the kubelet. */
export function pluginFinder(host: Host): FindPlugin {
  const registered = async (driver: string, root: string): Promise<string[]> => {
    const registry = `${root}/plugins_registry`;
    const sockets = (unlessAbsent(() => readdirSync(host.at(registry))) ?? []).map((name) => `${registry}/${name}`);
    const endpoints = sockets.map(async (socket) => {
      const call = { socket: host.at(socket), method: 'GetInfo', request: {}, timeoutMs: REGISTRY_MS };
      const plugin = info.safeParse(await registration(call).catch(() => undefined)).data;
      return plugin?.name === driver ? [host.resolve(plugin.endpoint || socket)] : [];
    });
    return (await Promise.all(endpoints)).flat();
  };
  return async (driver, root) => {
    const usual = `${root}/plugins/${driver}/csi.sock`;
    if (await isListening(host.at(usual))) return usual;
    for (const socket of await registered(driver, root)) if (await isListening(host.at(socket))) return socket;
    return undefined;
  };
}
