import { request as httpRequest } from 'node:http';
import { request as httpsRequest, type RequestOptions } from 'node:https';
import { MAX_REPLY_BYTES, type Reply } from './replies.ts';

/** One GET with a bound on its time and size, through Node's own client, whose options a kubeconfig gives. */
export function get(url: URL, options: RequestOptions, signal: AbortSignal, timeoutMs: number): Promise<Reply> {
  const request = url.protocol === 'https:' ? httpsRequest : httpRequest;
  return new Promise((resolve, reject) => {
    const sent = request(
      url,
      { ...options, method: 'GET', signal: AbortSignal.any([signal]), timeout: timeoutMs },
      (response) => {
        const chunks: Buffer[] = [];
        let bytes = 0;
        response.on('data', (chunk: Buffer) => {
          chunks.push(chunk);
          bytes += chunk.length;
          if (bytes > MAX_REPLY_BYTES)
            sent.destroy(new Error(`the reply is larger than ${MAX_REPLY_BYTES / 2 ** 20} MiB`));
        });
        response.on('error', reject).on('end', () => {
          resolve({
            status: response.statusCode ?? 0,
            headers: response.headers,
            body: Buffer.concat(chunks).toString(),
          });
        });
      },
    );
    sent.on('error', reject).on('timeout', () => sent.destroy(new Error(`no answer within ${timeoutMs / 1000}s`)));
    sent.end();
  });
}
