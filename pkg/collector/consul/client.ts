import type { z } from 'zod';
import { Blind, messageOf } from '../../model/verdict.ts';
import { type Reply, request } from '../request.ts';
import { parseBody } from '../shape.ts';
import type { ConsulConnection } from './connection.ts';

/** Without a leader, Consul itself takes about 7 s to report that. */
const TIMEOUT_MS = 10_000;

export interface ConsulRequest {
  readonly method: 'GET' | 'PUT' | 'POST';
  /** From `/v1/`, with its query. `ns` there takes the place of CONSUL_NAMESPACE. */
  readonly path: string;
  /** Sent as JSON. */
  readonly body?: unknown;
  readonly signal: AbortSignal;
  /** Lets Consul compress its reply. */
  readonly gzip?: boolean;
}

/** Resolves with a reply of any status. Throws `Blind` when none comes. */
export type ConsulTransport = (request: ConsulRequest) => Promise<Reply>;

export const consulTransport =
  (connection: () => ConsulConnection, timeout = TIMEOUT_MS): ConsulTransport =>
  async ({ method, path, body, signal, gzip }) => {
    const { address, socketPath, namespace, partition, headers, tls } = credentialsOf(connection);
    const url = new URL(address + path);
    if (namespace && !url.searchParams.has('ns')) url.searchParams.set('ns', namespace);
    if (partition) url.searchParams.set('partition', partition);
    try {
      const options = { ...tls, socketPath, method, headers, signal, timeout, gzip };
      return await request(url, { ...options, body: JSON.stringify(body) });
    } catch (error) {
      throw error instanceof Blind ? error : unreachable(error, socketPath ?? address);
    }
  };

function credentialsOf(connection: () => ConsulConnection): ConsulConnection {
  try {
    return connection();
  } catch (error) {
    throw new Blind('NoCredentials', messageOf(error));
  }
}

function unreachable(error: unknown, where: string): Blind {
  const { code = '', reason } = error as { code?: string; reason?: string };
  const because = (why: string): Blind => new Blind('Unreachable', `cannot reach Consul at ${where}: ${why}`);
  if (/wrong version number|packet length too long/.test(messageOf(error))) {
    return because('that port does not use TLS. Check CONSUL_HTTP_ADDR and CONSUL_HTTP_SSL.');
  }
  // A server that wants a client certificate may simply close the connection.
  const hint =
    /SSL|TLS|CERT|SIGNATURE/.test(code) || (where.startsWith('https') && /PROTO|RESET|PIPE/.test(code))
      ? 'CONSUL_CACERT, CONSUL_CLIENT_CERT and CONSUL_TLS_SERVER_NAME'
      : 'that Consul runs, and CONSUL_HTTP_ADDR';
  return because(`${reason ?? (messageOf(error) || code)}. Check ${hint}.`);
}

/** Says why a reply is not a success. Older releases answer some refusals with 500. */
export function refusal({ status, body }: Reply): Blind {
  const said = body.trim().replace(/\s+/g, ' ').slice(0, 200);
  if (status === 403 || /Permission denied|ACL not found/.test(said)) {
    const remedy = '`allocgc doctor --print-policy consul` shows a policy that works.';
    return new Blind('Forbidden', `Consul refuses the token: ${said}. ${remedy}`);
  }
  if (said.includes('HTTP request to an HTTPS server')) {
    return new Blind('Unreachable', 'Consul uses TLS on that port, so CONSUL_HTTP_ADDR must begin with https://');
  }
  const isLeaderless = /No cluster leader|No known Consul servers/.test(said);
  const reason = status === 429 ? 'RateLimited' : isLeaderless ? 'NoLeader' : 'UnexpectedReply';
  return new Blind(reason, `Consul answered with status ${status}${said && `: ${said}`}`);
}

/** Throws `Blind` for any status but 200, and for a body that does not have this shape. */
export async function consulGet<T>(
  transport: ConsulTransport,
  path: string,
  shape: z.ZodType<T>,
  signal: AbortSignal,
): Promise<{ value: T; headers: Reply['headers'] }> {
  const reply = await transport({ method: 'GET', path, signal });
  if (reply.status !== 200) throw refusal(reply);
  return { value: parseBody(shape, reply.body, `Consul's ${path.replace(/\?.*/, '')}`), headers: reply.headers };
}

/** Throws `Blind` for any status but 200. */
export async function consulPut(
  transport: ConsulTransport,
  path: string,
  body: unknown,
  signal: AbortSignal,
): Promise<void> {
  const reply = await transport({ method: 'PUT', path, body, signal });
  if (reply.status !== 200) throw refusal(reply);
}
