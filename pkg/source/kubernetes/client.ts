import type { IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { Blind, messageOf } from '../../model/verdict.ts';
import { open, readReply, type Reply } from '../http.ts';
import type { Credentials } from './credentials.ts';
import { RateLimit } from '../rate-limit.ts';

const TIMEOUT_MS = 10_000;

export interface KubeRequest {
  readonly method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** For PATCH, a merge patch. */
  readonly body?: object;
  readonly accept?: string;
  readonly signal?: AbortSignal;
  /** The longest silence. */
  readonly timeoutMs?: number;
}

/** A Kubernetes API server. Both methods throw Blind when there is no reply, or while the server limits requests. */
export interface KubeClient {
  /** That of the pod, or of the kubeconfig's context. */
  readonly namespace: string;
  send(path: string, request?: KubeRequest): Promise<Reply>;
  /** Gives the reply line by line, as it comes. */
  watch(path: string, request: KubeRequest): Promise<{ status: number; lines: AsyncIterable<string> }>;
}

/** @param token replaces the identity that the credentials give */
export function kubeClient({ server, namespace, options }: Credentials, token?: () => string): KubeClient {
  const begin = async (path: string, request: KubeRequest = {}): Promise<IncomingMessage> => {
    const { method = 'GET', body, accept = 'application/json', signal, timeoutMs = TIMEOUT_MS } = request;
    const applied = await options();
    const headers = {
      ...(applied.headers as Record<string, string> | undefined),
      accept,
      'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
      ...(body && { 'content-length': Buffer.byteLength(JSON.stringify(body)) }),
      ...(token && { Authorization: `Bearer ${token()}` }),
    };
    return open(new URL(server + path), {
      ...applied,
      ...(token && { cert: undefined, key: undefined, auth: undefined }),
      headers,
      method,
      signal,
      timeout: timeoutMs,
      body: body && JSON.stringify(body),
    });
  };
  const unreachable = (error: unknown): never => {
    throw new Blind('Unreachable', `cannot reach Kubernetes at ${server}: ${messageOf(error)}`);
  };
  const limit = new RateLimit(`Kubernetes at ${server}`);
  return {
    namespace,
    watch: (path, request) =>
      limit.read(async () => {
        const response = await begin(path, request).catch(unreachable);
        const { statusCode: status = 0, headers } = response;
        // Nobody reads the lines of this refusal.
        if (status === 429) response.destroy();
        return { status, headers, lines: linesOf(response) };
      }, request.signal),
    send(path, request = {}) {
      const send = (): Promise<Reply> => begin(path, request).then(readReply).catch(unreachable);
      return (request.method ?? 'GET') === 'GET' ? limit.read(send, request.signal) : limit.write(send);
    },
  };
}

async function* linesOf(response: IncomingMessage): AsyncGenerator<string> {
  try {
    yield* createInterface({ input: response });
  } finally {
    response.destroy();
  }
}
