import { readFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { messageOf } from '../../model/verdict.ts';
import type { Host } from '../../host/host.ts';
import { open, type Request } from '../../source/http.ts';
import { rotating } from '../../host/token.ts';

export const DOCKER_SOCKET = '/var/run/docker.sock';

/** Sends a request to an engine, and resolves when the reply begins. dockerode would add a third to the agent's memory. */
export type DockerClient = (path: string, request: Request) => Promise<IncomingMessage>;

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

/** @param address `unix://`, `tcp://`, or a bare host and port */
export function dockerClient(address: string, host: Host, env: NodeJS.ProcessEnv): DockerClient {
  const socket = /^unix:\/\/(.*)/.exec(address)?.[1];
  if (socket !== undefined) {
    return async (path, request) =>
      open(new URL(`http://docker${path}`), { ...request, socketPath: host.at(host.resolve(socket || DOCKER_SOCKET)) });
  }
  const url = URL.parse(address.includes('://') ? address : `tcp://${address}`);
  if (url?.protocol !== 'tcp:' || url.hostname === '') {
    throw new Error('DOCKER_HOST is not an address such as unix:///run/docker.sock or tcp://127.0.0.1:2376');
  }
  const tls = rotating(() => readTls(env));
  const origin = tls()
    ? `https://${url.hostname}:${url.port || '2376'}`
    : `http://${url.hostname}:${url.port || '2375'}`;
  return async (path, request) => open(new URL(origin + path), { ...tls(), ...request });
}
