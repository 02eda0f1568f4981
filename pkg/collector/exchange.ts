import { setMaxListeners } from 'node:events';
import type { Agent, ClientRequest } from 'node:http';
import type { RequestOptions } from 'node:https';
import { addAbortSignal } from 'node:stream';
import { inspect } from 'node:util';
import { Blind } from '../model/verdict.ts';

export const MAX_REPLY_BYTES = 128 * 2 ** 20;

const asError = (error: unknown): Error => error as Error;

export interface Terms {
  /** The longest silence, also while connecting. */
  readonly timeoutMs: number;
  readonly signal?: AbortSignal;
  /** A stream of events has no size limit. */
  readonly isStream?: boolean;
  /** A lower size limit than the usual one. */
  readonly maxBytes?: number;
  /** Connection options that the library has no way to pass on. */
  readonly tls?: RequestOptions;
}

/** A reply, with what the library made of it: a value, or an error for a status or a body that it does not accept. */
export interface Exchange<T> {
  readonly status: number;
  /** By lower-case name. */
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  readonly value?: T;
  readonly error?: unknown;
}

/**
 * Runs one call of a client library, which must send its request through the agent that it is given. This adds what
 * the libraries lack: the reply's headers, a timeout, a size limit, and no redirects. Rejects when no whole reply comes.
 */
export function exchange<T>(inner: Agent, terms: Terms, call: (agent: Agent) => Promise<T>): Promise<Exchange<T>> {
  const { timeoutMs, signal, isStream, tls, maxBytes = MAX_REPLY_BYTES } = terms;
  return new Promise((resolve, reject) => {
    let reply: Exchange<T> | undefined;
    const addRequest = (request: ClientRequest, options: RequestOptions): void => {
      const fail = (error: Error): void => {
        reject(error);
        request.destroy(error);
      };
      request.setTimeout(timeoutMs, () => fail(new Error(`no answer within ${timeoutMs / 1000}s`)));
      request.on('error', reject).once('socket', (socket) => socket.setTimeout(timeoutMs));
      // These listeners come before the library's own, and do not start the flow of data.
      request.prependListener('response', (response) => {
        delete response.headers.location;
        reply = { status: response.statusCode ?? 0, headers: response.headers };
        // docker-modem throws in its listener for some error bodies, such as {"toString":1}, which would end the process.
        const emit = response.emit.bind(response);
        response.emit = (event: string, ...args: unknown[]): boolean => {
          try {
            return emit(event, ...args);
          } catch (error) {
            reject(asError(error));
            return true;
          }
        };
        let bytes = 0;
        response.on('error', reject).prependListener('data', ({ length }: Buffer) => {
          bytes += isStream && response.statusCode === 200 ? 0 : length;
          if (bytes > maxBytes)
            fail(new Blind('UnexpectedReply', `the reply is larger than ${maxBytes / 2 ** 20} MiB`));
        });
      });
      if (signal) {
        // Many lookups may share it, and each stops listening when it ends.
        setMaxListeners(0, signal);
        addAbortSignal(signal, request);
      }
      (inner as Agent & { addRequest: typeof addRequest }).addRequest(request, { ...options, ...tls });
    };
    // docker-modem formats each request for its debug log, and would walk all of the agent's sockets.
    const agent = Object.assign(Object.create(inner) as Agent, { addRequest, [inspect.custom]: () => 'Agent' });
    call(agent).then(
      (value) => resolve({ status: 0, headers: {}, ...reply, value }),
      (error: unknown) => (reply ? resolve({ ...reply, error }) : reject(asError(error))),
    );
  });
}
