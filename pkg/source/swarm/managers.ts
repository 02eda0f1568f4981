import type { Engine } from '../../collector/docker/engine.ts';
import { dockerClient } from '../../collector/docker/client.ts';
import type { Host } from '../../host/host.ts';
import { readReply } from '../http.ts';
import { RateLimit } from '../rate-limit.ts';
import type { Reader } from '../../model/collector.ts';
import { Blind, messageOf } from '../../model/verdict.ts';
import type { Get } from '../replies.ts';

/** Short, so that a list of managers gets past dead ones within one look. */
const TIMEOUT_MS = 5000;

/** The local engine's place in its swarm. */
export interface Member {
  readonly nodeId: string;
}

export function memberReader(engine: Engine): Reader<Member> {
  return {
    name: "Docker's swarm membership",
    async list({ signal }) {
      const nodeId = await engine.swarmNodeId(signal);
      if (!nodeId) throw new Blind('NoNodeId', 'this engine is not in a swarm');
      return [{ nodeId }];
    },
  };
}

export function swarmManagers(addresses: readonly string[], host: Host, env: NodeJS.ProcessEnv): Get[] {
  return addresses.map((address) => {
    const client = dockerClient(address, host, env);
    const limit = new RateLimit(`the Swarm manager ${address}`);
    const get: Get = async (path, signal) => {
      try {
        return await readReply(await client(path, { signal, timeout: TIMEOUT_MS }));
      } catch (error) {
        throw new Blind('Unreachable', `cannot reach the Swarm manager ${address}: ${messageOf(error)}`);
      }
    };
    return (path, signal) => limit.read(() => get(path, signal), signal);
  });
}
