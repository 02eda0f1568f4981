import { type Reply, request } from '../../collector/request.ts';
import { RateLimit } from '../rate-limit.ts';
import { Blind, messageOf } from '../../model/verdict.ts';
import type { Transport } from './api.ts';
import type { Connection } from './connection.ts';

/** Without a leader, Nomad itself takes about 5 s to report that. */
const SERVER_TIMEOUT_MS = 10_000;
const CLIENT_TIMEOUT_MS = 3000;

/** All requests with the same settings share one limit. */
const limits = new WeakMap<() => Connection, RateLimit>();

export interface Call {
  /** GET by default. */
  readonly method?: 'GET' | 'PUT' | 'DELETE';
  readonly path: string;
  readonly body?: string;
  readonly signal?: AbortSignal;
  /** The longest silence, for a query that waits for a change. */
  readonly timeoutMs?: number;
  /** Lets the server compress its reply. */
  readonly gzip?: boolean;
  /** Sends it to that node's own agent, and not to the configured address. */
  readonly client?: Parameters<Transport['get']>[2];
}

export async function call(connection: () => Connection, { method = 'GET', ...rest }: Call): Promise<Reply> {
  const { path, body, signal, timeoutMs = SERVER_TIMEOUT_MS, gzip, client } = rest;
  const { address, socketPath, region, headers, tls } = credentialsOf(connection);
  const base = client ? `${client.node.TLSEnabled ? 'https' : 'http'}://${client.node.HTTPAddr ?? ''}` : address;
  const route = client
    ? { servername: `client.${client.region}.nomad`, timeout: CLIENT_TIMEOUT_MS }
    : { socketPath, timeout: timeoutMs };
  const attempt = async (): Promise<Reply> => {
    try {
      const url = new URL(base + path);
      if (region) url.searchParams.set('region', region);
      return await request(url, { ...tls, ...route, method, headers, body, gzip, signal });
    } catch (error) {
      throw error instanceof Blind ? error : unreachable(error, socketPath ?? base);
    }
  };
  if (client) return attempt();

  const limit = limits.get(connection) ?? new RateLimit(`Nomad at ${socketPath ?? address}`);
  limits.set(connection, limit);
  const reply = await (method === 'GET' ? limit.read(attempt, signal) : limit.write(attempt));
  const mistake = mistakeIn(address, path, reply);
  if (mistake) throw new Blind('Unreachable', `cannot reach Nomad's API at ${address}: ${mistake}`);
  return reply;
}

export const httpTransport = (connection: () => Connection): Transport => ({
  region: connection().region,
  isAnonymous: !('x-nomad-token' in connection().headers),
  get: (path, signal, client) => call(connection, { path, signal, client }),
  wait: (path, signal, timeoutMs) => call(connection, { path, signal, timeoutMs, gzip: true }),
});

/** A proxy's prefix may be any path, so only the reply can show that the address is wrong. */
function mistakeIn(address: string, path: string, { status, headers, body }: Reply): string | undefined {
  if (status === 400 && /HTTP request (to an HTTPS server|was sent to HTTPS port)/.test(body)) {
    return 'the server uses TLS, so NOMAD_ADDR must begin with https://';
  }
  const { origin, pathname } = new URL(address);
  const [, prefix, extra] = /^(.*?)(\/(?:v1|ui)(?:\/.*)?)$/.exec(pathname) ?? [];
  const isPage = status < 400 && String(headers['content-type']).startsWith('text/html');
  // Older releases lack some routes outside /v1.
  const isNoRoute = status === 404 && body.trim() === '' && path.startsWith('/v1/');
  if (extra && (isPage || isNoRoute)) {
    return `NOMAD_ADDR ends in ${extra}, which is not part of the server's address. Set it to ${origin}${prefix ?? ''}`;
  }
  return isPage ? 'the reply is a web page. Check NOMAD_ADDR.' : undefined;
}

function credentialsOf(connection: () => Connection): Connection {
  try {
    return connection();
  } catch (error) {
    throw new Blind('NoCredentials', messageOf(error));
  }
}

function unreachable(error: unknown, where: string): Blind {
  const { code = '', reason } = error as { code?: string; reason?: string };
  const because = (why: string): Blind => new Blind('Unreachable', `cannot reach Nomad at ${where}: ${why}`);
  if (/wrong version number|packet length too long/.test(messageOf(error))) {
    return because('the server does not use TLS, so NOMAD_ADDR must begin with http://');
  }
  // A server that wants a client certificate may simply close the connection.
  const hint =
    /SSL|TLS|CERT|SIGNATURE/.test(code) || (where.startsWith('https') && /PROTO|RESET|PIPE/.test(code))
      ? 'NOMAD_CACERT, NOMAD_CLIENT_CERT and NOMAD_TLS_SERVER_NAME'
      : 'NOMAD_ADDR';
  return because(`${reason ?? (messageOf(error) || code)}. Check ${hint}.`);
}
