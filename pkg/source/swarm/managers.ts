import type { Engine } from '../../collector/docker/engine.ts';
import { dockerClient } from '../../collector/docker/client.ts';
import type { Host } from '../../host/host.ts';
import { RateLimit } from '../rate-limit.ts';
import type { Reader } from '../../model/collector.ts';
import { Blind, messageOf } from '../../model/verdict.ts';
import type { Manager } from './api.ts';

/** Short, so that a list of managers gets past dead ones within one pass. */
const TIMEOUT_MS = 5000;

export function memberReader(engine: Engine): Reader<{ nodeId: string }> {
  return {
    name: "Docker's swarm membership",
    async list({ signal }) {
      const nodeId = await engine.swarmNodeId(signal);
      if (!nodeId) throw new Blind('NoNodeId', 'the Docker engine on this host is not in a swarm');
      return [{ nodeId }];
    },
  };
}

export function swarmManagers(addresses: readonly string[], host: Host, env: NodeJS.ProcessEnv): Manager[] {
  return addresses.map((address) => {
    const client = dockerClient(address, host, env);
    const limit = new RateLimit(`the Swarm manager ${address}`);
    const unreachable = (error: unknown): never => {
      throw new Blind('Unreachable', `cannot reach the Swarm manager ${address}: ${messageOf(error)}`);
    };
    return (call, signal) =>
      limit.read(() => client(call, { signal, timeoutMs: TIMEOUT_MS }).catch(unreachable), signal);
  });
}
