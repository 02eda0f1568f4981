import { readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { Engine } from '../../collector/docker/engine.ts';
import { request } from '../../host/http.ts';
import { rotating } from '../../host/token.ts';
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
    async list() {
      const nodeId = await engine.swarmNodeId();
      if (!nodeId) throw new Blind('NoNodeId', 'this engine is not in a swarm');
      return [{ nodeId }];
    },
  };
}

/** As for the docker command: `DOCKER_TLS_VERIFY` or `DOCKER_TLS` turns TLS on, with the files in `DOCKER_CERT_PATH`. */
function readTls(env: NodeJS.ProcessEnv): RequestOptions | undefined {
  if (!env.DOCKER_TLS_VERIFY && !env.DOCKER_TLS) return undefined;
  const directory = env.DOCKER_CERT_PATH || join(homedir(), '.docker');
  try {
    const [ca, cert, key] = ['ca.pem', 'cert.pem', 'key.pem'].map((name) => readFileSync(join(directory, name)));
    return { ca, cert, key, rejectUnauthorized: Boolean(env.DOCKER_TLS_VERIFY) };
  } catch (error) {
    throw new Error(`DOCKER_CERT_PATH: ${messageOf(error)}`, { cause: error });
  }
}

/** @param addresses `tcp://` or `unix://`; none means the local engine */
export function swarmManagers(addresses: readonly string[] | undefined, engine: Engine, env: NodeJS.ProcessEnv): Get[] {
  return (addresses ?? [engine.address]).map((address) => {
    const socketPath = engine.socketOf(address);
    const tls = rotating(() => (socketPath === undefined ? readTls(env) : undefined));
    const { hostname, port } = new URL(
      socketPath === undefined ? address.replace(/^(\w+:\/\/)?/, 'tcp://') : 'tcp://docker',
    );
    const origin = tls() ? `https://${hostname}:${port || '2376'}` : `http://${hostname}:${port || '2375'}`;
    return async (path, signal) => {
      try {
        return await request(new URL(origin + path), { ...tls(), socketPath, signal, timeout: TIMEOUT_MS });
      } catch (error) {
        throw new Blind('Unreachable', `cannot reach the Swarm manager ${address}: ${messageOf(error)}`);
      }
    };
  });
}
