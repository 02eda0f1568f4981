import { once } from 'node:events';
import http, { type ClientRequest, type IncomingMessage } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { exchange } from '../../collector/exchange.ts';
import type { Reply } from '../replies.ts';

const SECRET_HEADERS = ['authorization', 'x-nomad-token'];

/** A proxy's complaint may quote the request, and complaints go into logs and objects. */
function withoutSecrets(complaint: string, sent: ClientRequest): string {
  const secrets = SECRET_HEADERS.flatMap((name) => sent.getHeader(name)?.toString().split(' ').at(-1) || []);
  return secrets.reduce((text, secret) => text.replaceAll(secret, '[token]'), complaint);
}

/** Sends one request to Nomad, which has no client library for Node. `timeout` is the longest silence. */
export async function request(url: URL, { signal, ...options }: RequestOptions & { timeout: number }): Promise<Reply> {
  const { request: send, globalAgent } = url.protocol === 'https:' ? https : http;
  const reply = await exchange(globalAgent, { timeoutMs: options.timeout, signal }, async (agent) => {
    const sent = send(url, { ...options, agent }).end();
    const [response] = (await once(sent, 'response')) as [IncomingMessage];
    const body = Buffer.concat((await response.toArray()) as Buffer[]).toString();
    return response.statusCode === 200 ? body : withoutSecrets(body, sent);
  });
  if (reply.value === undefined) throw reply.error;
  return { status: reply.status, headers: reply.headers, body: reply.value };
}
