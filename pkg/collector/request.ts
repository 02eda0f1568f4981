import { once } from 'node:events';
import http, { type ClientRequest, type IncomingMessage } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { exchange } from './exchange.ts';

export interface Reply {
  readonly status: number;
  /** By lower-case name. */
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  readonly body: string;
}

export interface Request extends RequestOptions {
  /** The longest silence. */
  readonly timeout: number;
  readonly body?: string;
}

const SECRET_HEADERS = ['authorization', 'x-nomad-token', 'x-consul-token'];

/** A proxy's complaint may quote the request, and complaints go into logs and objects. */
function withoutSecrets(complaint: string, sent: ClientRequest): string {
  const secrets = SECRET_HEADERS.flatMap((name) => sent.getHeader(name)?.toString().split(' ').at(-1) || []);
  return secrets.reduce((text, secret) => text.replaceAll(secret, '[token]'), complaint);
}

/** Sends one request to an API that has no client library here: Nomad's, Consul's, or allocgc's own. */
export async function request(url: URL, { signal, body, ...options }: Request): Promise<Reply> {
  const { request: send, globalAgent } = url.protocol === 'https:' ? https : http;
  const reply = await exchange(globalAgent, { timeoutMs: options.timeout, signal }, async (agent) => {
    const sent = send(url, { ...options, agent }).end(body);
    const [response] = (await once(sent, 'response')) as [IncomingMessage];
    const text = Buffer.concat((await response.toArray()) as Buffer[]).toString();
    return response.statusCode === 200 ? text : withoutSecrets(text, sent);
  });
  if (reply.value === undefined) throw reply.error;
  return { status: reply.status, headers: reply.headers, body: reply.value };
}
