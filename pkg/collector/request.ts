import { once } from 'node:events';
import http, { type ClientRequest, type IncomingMessage } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { promisify } from 'node:util';
import { exchange, MAX_REPLY_BYTES } from './exchange.ts';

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
  /** Lets the server compress its reply. */
  readonly gzip?: boolean;
}

/** By default, Node would send a TCP keep-alive probe in each second that a blocking query waits. */
const KEEP_ALIVE_MS = 30_000;
const SECRET_HEADERS = ['authorization', 'x-nomad-token', 'x-consul-token'];

/** A proxy's complaint may quote the request, and complaints go into logs and objects. */
function withoutSecrets(complaint: string, sent: ClientRequest): string {
  const secrets = SECRET_HEADERS.flatMap((name) => sent.getHeader(name)?.toString().split(' ').at(-1) || []);
  return secrets.reduce((text, secret) => text.replaceAll(secret, '[token]'), complaint);
}

async function unzip(bytes: Buffer): Promise<Buffer> {
  const { gunzip } = await import('node:zlib');
  return promisify(gunzip)(bytes, { maxOutputLength: MAX_REPLY_BYTES });
}

/** Sends one request to an API that has no client library here: Nomad's, Consul's, or allocgc's own. */
export async function request(url: URL, { signal, body, gzip, ...options }: Request): Promise<Reply> {
  const { request: send, globalAgent } = url.protocol === 'https:' ? https : http;
  const reply = await exchange(globalAgent, { timeoutMs: options.timeout, signal }, async (agent) => {
    const sent = send(url, { ...options, agent });
    if (gzip) sent.setHeader('accept-encoding', 'gzip');
    sent.end(body).setSocketKeepAlive(true, KEEP_ALIVE_MS);
    const [response] = (await once(sent, 'response')) as [IncomingMessage];
    const bytes = Buffer.concat((await response.toArray()) as Buffer[]);
    const text = (response.headers['content-encoding'] === 'gzip' ? await unzip(bytes) : bytes).toString();
    return response.statusCode === 200 ? text : withoutSecrets(text, sent);
  });
  if (reply.value === undefined) throw reply.error;
  return { status: reply.status, headers: reply.headers, body: reply.value };
}
