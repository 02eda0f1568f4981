import { Agent } from 'undici';
import { Blind, messageOf } from '../../model/verdict.ts';
import { MAX_REPLY_BYTES } from '../replies.ts';
import type { Transport } from './api.ts';
import type { Connection } from './connection.ts';

/** Without a leader, Nomad itself takes about 5 s to say so. */
const SERVER_TIMEOUT_MS = 10_000;
const CLIENT_TIMEOUT_MS = 3000;
/** Nomad allows 100 for each address. */
const CONNECTIONS = 8;

export function httpTransport({ address, socketPath, region, headers, tls }: Connection): Transport {
  const agentWith = (connect: object, timeout: number): Agent =>
    new Agent({
      connect: { ...connect, timeout },
      connections: CONNECTIONS,
      headersTimeout: timeout,
      bodyTimeout: timeout,
      maxResponseSize: MAX_REPLY_BYTES,
    });
  const server = agentWith({ ...tls, socketPath }, SERVER_TIMEOUT_MS);
  let local: Agent | undefined;

  return {
    region,
    async get(path, signal, client) {
      const base = client ? `${client.node.TLSEnabled ? 'https' : 'http'}://${client.node.HTTPAddr ?? ''}` : address;
      const agent = client
        ? (local ??= agentWith({ ...tls, servername: `client.${client.region}.nomad` }, CLIENT_TIMEOUT_MS))
        : server;
      try {
        const url = new URL(base + path);
        if (region) url.searchParams.set('region', region);
        const reply = await agent.request({
          method: 'GET',
          origin: url.origin,
          path: url.pathname + url.search,
          headers,
          // A signal of its own, since a thousand lookups may share the caller's.
          signal: AbortSignal.any([signal]),
        });
        return { status: reply.statusCode, headers: reply.headers, body: await reply.body.text() };
      } catch (error) {
        throw failure(error, socketPath ?? base);
      }
    },
  };
}

function failure(error: unknown, where: string): Blind {
  const { code = '', reason } = error as { code?: string; reason?: string };
  if (code === 'UND_ERR_RES_EXCEEDED_MAX_SIZE') {
    return new Blind('UnexpectedReply', `the reply from ${where} is larger than ${MAX_REPLY_BYTES / 2 ** 20} MiB`);
  }
  // A server that wants a client certificate may simply close the connection.
  const hint =
    /SSL|TLS|CERT|SIGNATURE/.test(code) || (where.startsWith('https') && /SOCKET|RESET|PIPE/.test(code))
      ? 'NOMAD_CACERT, NOMAD_CLIENT_CERT and NOMAD_TLS_SERVER_NAME'
      : 'NOMAD_ADDR';
  return new Blind(
    'Unreachable',
    `cannot reach Nomad at ${where}: ${reason ?? (messageOf(error) || code)}. Check ${hint}.`,
  );
}
