import { type Reply, request } from '../../host/http.ts';
import { Blind, messageOf } from '../../model/verdict.ts';
import type { Transport } from './api.ts';
import type { Connection } from './connection.ts';

/** Without a leader, Nomad itself takes about 5 s to say so. */
const SERVER_TIMEOUT_MS = 10_000;
const CLIENT_TIMEOUT_MS = 3000;

/** Sends one request to the configured address, or with `client`, to that node's own agent. */
export async function send(
  connection: () => Connection,
  method: 'GET' | 'DELETE',
  ...[path, signal, client]: Parameters<Transport['get']>
): Promise<Reply> {
  const { address, socketPath, region, headers, tls } = credentialsOf(connection);
  const base = client ? `${client.node.TLSEnabled ? 'https' : 'http'}://${client.node.HTTPAddr ?? ''}` : address;
  const route = client
    ? { servername: `client.${client.region}.nomad`, timeout: CLIENT_TIMEOUT_MS }
    : { socketPath, timeout: SERVER_TIMEOUT_MS };
  try {
    const url = new URL(base + path);
    if (region) url.searchParams.set('region', region);
    return await request(url, { ...tls, ...route, method, headers, signal });
  } catch (error) {
    throw error instanceof Blind ? error : unreachable(error, socketPath ?? base);
  }
}

export const httpTransport = (connection: () => Connection): Transport => ({
  region: connection().region,
  get: (...question) => send(connection, 'GET', ...question),
});

function credentialsOf(connection: () => Connection): Connection {
  try {
    return connection();
  } catch (error) {
    throw new Blind('NoCredentials', messageOf(error));
  }
}

function unreachable(error: unknown, where: string): Blind {
  const { code = '', reason } = error as { code?: string; reason?: string };
  // A server that wants a client certificate may simply close the connection.
  const hint =
    /SSL|TLS|CERT|SIGNATURE/.test(code) || (where.startsWith('https') && /PROTO|RESET|PIPE/.test(code))
      ? 'NOMAD_CACERT, NOMAD_CLIENT_CERT and NOMAD_TLS_SERVER_NAME'
      : 'NOMAD_ADDR';
  return new Blind(
    'Unreachable',
    `cannot reach Nomad at ${where}: ${reason ?? (messageOf(error) || code)}. Check ${hint}.`,
  );
}
