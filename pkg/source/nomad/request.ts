import { type ClientRequest, type IncomingMessage, request as httpRequest } from 'node:http';
import { request as httpsRequest, type RequestOptions } from 'node:https';
import { MAX_REPLY_MIB } from '../../collector/exchange.ts';
import { Blind } from '../../model/verdict.ts';
import type { Reply } from '../replies.ts';

const SECRET_HEADERS = ['authorization', 'x-nomad-token'];

/** A proxy's complaint may quote the request, and complaints go into logs and objects. */
function withoutSecrets(complaint: string, sent: ClientRequest): string {
  const secrets = SECRET_HEADERS.flatMap((name) => sent.getHeader(name)?.toString().split(' ').at(-1) || []);
  return secrets.reduce((text, secret) => text.replaceAll(secret, '[token]'), complaint);
}

/** Sends one request to Nomad, which has no client library for Node. `timeout` is the longest silence. */
export async function request(url: URL, { signal, ...options }: RequestOptions & { timeout: number }): Promise<Reply> {
  const send = url.protocol === 'https:' ? httpsRequest : httpRequest;
  // A signal of its own, since a thousand lookups may share the caller's.
  const sent = send(url, { ...options, signal: signal && AbortSignal.any([signal]) });
  let response: IncomingMessage | undefined = undefined;
  sent.on('timeout', () => (response ?? sent).destroy(new Error(`no answer within ${options.timeout / 1000}s`)));
  response = await new Promise<IncomingMessage>((resolve, reject) =>
    sent.on('response', resolve).on('error', reject).end(),
  );

  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > MAX_REPLY_MIB * 2 ** 20)
      throw new Blind('UnexpectedReply', `the reply is larger than ${MAX_REPLY_MIB} MiB`);
  }
  const [status, body] = [response.statusCode ?? 0, Buffer.concat(chunks).toString()];
  return { status, headers: response.headers, body: status === 200 ? body : withoutSecrets(body, sent) };
}
