import { readFileSync } from 'node:fs';
import http from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type Docker from 'dockerode';
import type { Host } from '../../host/host.ts';
import { rotating } from '../../host/token.ts';
import { messageOf } from '../../model/verdict.ts';
import { exchange, type Exchange, type Terms } from '../exchange.ts';
import { wouldStartDocker } from './activation.ts';

export const DOCKER_SOCKET = '/var/run/docker.sock';

/** Node would otherwise work out a name for TLS, also for a socket, and the first time that takes several milliseconds. */
const NO_SERVER_NAME = { servername: '' };

export type DockerCall<T = unknown> = (docker: Docker) => Promise<T>;
/** Makes one call to an engine. A body that is not JSON is given as a Buffer. */
export type DockerClient = <T>(call: DockerCall<T>, terms: Terms) => Promise<Exchange<T>>;

/** The message in a reply that dockerode took for an error, or else its body, quoted so that it equals no message. */
export function complaintOf({ error }: Exchange<unknown>): string {
  const { json = '' } = (error ?? {}) as { json?: { message?: unknown } };
  if (typeof json === 'object' && typeof json.message === 'string') return json.message.slice(0, 300);
  return JSON.stringify(Buffer.isBuffer(json) ? json.toString().trim() : json).slice(0, 300);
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

/** Left to itself, dockerode would mix `DOCKER_HOST` and its files into the options of every engine, by other rules. */
export async function connect(options: Docker.DockerOptions & { agent: http.Agent }): Promise<Docker> {
  const { default: Dockerode } = await import('dockerode');
  const { env } = process;
  try {
    process.env = {};
    return new Dockerode(options);
  } finally {
    process.env = env;
  }
}

/** @param address `unix://`, `tcp://`, or a bare host and port */
export function dockerClient(address: string, host: Host, env: NodeJS.ProcessEnv): DockerClient {
  const socket = /^unix:\/\/(.*)/.exec(address)?.[1];
  if (socket !== undefined) {
    const wouldStart = wouldStartDocker(host);
    const socketPath = (): string => {
      const path = host.resolve(socket || DOCKER_SOCKET);
      if (wouldStart(path)) throw new Error('Docker is stopped, and allocgc does not start it through docker.socket');
      return host.at(path);
    };
    return (call, terms) =>
      exchange(http.globalAgent, { ...terms, tls: NO_SERVER_NAME }, async (agent) =>
        call(await connect({ socketPath: socketPath(), agent })),
      );
  }
  const url = URL.parse(address.includes('://') ? address : `tcp://${address}`);
  if (url?.protocol !== 'tcp:' || url.hostname === '') {
    throw new Error('DOCKER_HOST is not an address such as unix:///run/docker.sock or tcp://127.0.0.1:2376');
  }
  const tls = rotating(() => readTls(env));
  const [protocol, { globalAgent }, port] = tls() ? (['https', https, 2376] as const) : (['http', http, 2375] as const);
  const target = { protocol, host: `${protocol}://${url.hostname}`, port: url.port || port };
  return async (call, terms) =>
    exchange(globalAgent, { ...terms, tls: tls() }, async (agent) => call(await connect({ ...target, agent })));
}
