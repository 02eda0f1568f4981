import { type ClientRequest, type IncomingMessage, request as httpRequest } from 'node:http';
import { request as httpsRequest, type RequestOptions } from 'node:https';
import { Blind } from '../model/verdict.ts';

const MAX_REPLY_BYTES = 128 * 1024 * 1024;
const SECRET_HEADERS = ['authorization', 'x-nomad-token'];

export interface Reply {
  readonly status: number;
  /** By lower-case name. */
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  readonly body: string;
}

/** The options of Node's own client, which is what a kubeconfig gives. */
export interface Request extends RequestOptions {
  readonly body?: string;
  /** The longest silence. */
  readonly timeout: number;
}

/** Sends a request, and resolves when the reply begins. */
export function open(url: URL, { body, signal, ...options }: Request): Promise<IncomingMessage> {
  const send = url.protocol === 'https:' ? httpsRequest : httpRequest;
  return new Promise((resolve, reject) => {
    let response: IncomingMessage | undefined;
    // A signal of its own, since a thousand lookups may share the caller's.
    const sent = send(url, { ...options, signal: signal && AbortSignal.any([signal]) }, (begun) =>
      resolve((response = begun)),
    );
    sent.on('timeout', () => (response ?? sent).destroy(new Error(`no answer within ${options.timeout / 1000}s`)));
    sent.on('error', reject).end(body);
  });
}

/** A proxy's complaint may quote the request, and complaints go into logs and objects. */
function withoutSecrets(complaint: string, response: IncomingMessage): string {
  const { req } = response as IncomingMessage & { req: ClientRequest };
  const secrets = SECRET_HEADERS.flatMap((name) => req.getHeader(name)?.toString().split(' ').at(-1) || []);
  return secrets.reduce((text, secret) => text.replaceAll(secret, '[token]'), complaint);
}

export async function readReply(response: IncomingMessage): Promise<Reply> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > MAX_REPLY_BYTES) {
      throw new Blind('UnexpectedReply', `the reply is larger than ${MAX_REPLY_BYTES / 2 ** 20} MiB`);
    }
  }
  const [status, body] = [response.statusCode ?? 0, Buffer.concat(chunks).toString()];
  return { status, headers: response.headers, body: status === 200 ? body : withoutSecrets(body, response) };
}

export const request = async (url: URL, options: Request): Promise<Reply> => readReply(await open(url, options));
