// This file loads the Kubernetes library, which takes much memory. Import only its types, and let connection.ts load it.
import http from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { createSecureContext, type SecureContext } from 'node:tls';
import * as k8s from '@kubernetes/client-node';
import { z } from 'zod';
import { exchange } from '../../collector/exchange.ts';
import { unlessUnchanged } from '../../host/unchanged.ts';
import { Blind, messageOf } from '../../model/verdict.ts';
import { RateLimit } from '../rate-limit.ts';

const TIMEOUT_MS = 10_000;

/** A watch that has begun has no headers left, so the server asks for a wait in an event. */
const errorEvent = z
  .object({ code: z.number(), details: z.object({ retryAfterSeconds: z.number() }) })
  .transform(({ code, details }) => ({ status: code, headers: { 'retry-after': String(details.retryAfterSeconds) } }));

export interface Apis {
  readonly core: k8s.CoreV1Api;
  readonly storage: k8s.StorageV1Api;
  readonly leases: k8s.CoordinationV1Api;
  readonly custom: k8s.CustomObjectsApi;
}

export interface Options {
  readonly signal?: AbortSignal;
  /** The longest silence. */
  readonly timeoutMs?: number;
  readonly headers?: Readonly<Record<string, string>>;
}

export interface Answer {
  readonly status: number;
  readonly headers: http.IncomingHttpHeaders;
  /** What the library read from a reply that reports success. */
  readonly data?: unknown;
  /** Why there is no data: usually the body, with no token in it. */
  readonly complaint: string;
}

type Call<T> = (library: T) => Promise<unknown>;
type Send = (call: Call<Apis>, options: Options) => Promise<Answer>;
type OnEvent = (type: string, object: unknown) => void;

/** A Kubernetes API server. Each function throws Blind when there is no reply, or while the server limits requests. */
export interface KubeClient {
  /** That of the pod, or of the kubeconfig's context. */
  readonly namespace: string;
  readonly read: Send;
  readonly write: Send;
  /** Resolves when the server ends the watch. An error in `onEvent` ends it too, and is thrown. */
  watch(path: string, query: Parameters<k8s.Watch['watch']>[1], onEvent: OnEvent, options: Options): Promise<Answer>;
}

/** @param from a kubeconfig, which without a path is found as kubectl finds its own; or the account of this pod */
export function loadConfig(from: { readonly path?: string } | 'pod'): k8s.KubeConfig {
  const config = new k8s.KubeConfig();
  const where = from === 'pod' ? "the pod's service account" : from.path ? '--kubeconfig' : 'KUBECONFIG';
  try {
    if (from === 'pod') config.loadFromCluster();
    else if (from.path) config.loadFromFile(from.path);
    else config.loadFromDefault();
  } catch (error) {
    // A YAML error goes on to quote the file, which may hold a token.
    throw new Error(`${where}: ${messageOf(error).split('\n')[0] ?? ''}`, { cause: error });
  }
  if (!URL.canParse(config.getCurrentCluster()?.server ?? ''))
    throw new Error(`${where}: its current context names no API server`);
  return config;
}

/** The configuration for one request: the library sends it with these headers, through this agent. */
function through(config: k8s.KubeConfig, headers: Record<string, string>, agent: http.Agent): k8s.KubeConfig {
  return Object.assign(Object.create(config) as k8s.KubeConfig, {
    applyToFetchOptions: () => ({ headers, agent }),
    applySecurityAuthentication(request: k8s.RequestContext) {
      for (const [name, value] of Object.entries(headers)) request.setHeaderParam(name, value);
      request.setAgent(agent);
    },
  });
}

const apisOf = (config: k8s.KubeConfig): Apis => ({
  core: config.makeApiClient(k8s.CoreV1Api),
  storage: config.makeApiClient(k8s.StorageV1Api),
  leases: config.makeApiClient(k8s.CoordinationV1Api),
  custom: config.makeApiClient(k8s.CustomObjectsApi),
});

/** The library's own messages are not used: they quote headers, or a body that may hold a pod's secrets. */
function complaintOf(status: number, error: unknown): string {
  if (status < 300) return 'the reply is not the JSON of that kind of object';
  const body: unknown = error instanceof k8s.ApiException ? error.body : undefined;
  return typeof body === 'string' ? body : (http.STATUS_CODES[status] ?? '');
}

/** Connections close between passes, and Node would parse the same certificates and key again for each new one. */
function contextKeeper(): (tls: RequestOptions) => RequestOptions & { secureContext: SecureContext } {
  const kept = unlessUnchanged<SecureContext>();
  return (tls) => {
    const text = [tls.ca, tls.cert, tls.key].map(String).join('\0');
    return { ...tls, secureContext: kept(text, () => createSecureContext(tls)) };
  };
}

/** @param token replaces the identity that the configuration gives */
export function kubeClient(config: k8s.KubeConfig, token?: () => string): KubeClient {
  const { server = '', proxyUrl } = config.getCurrentCluster() ?? {};
  const { name = '', impersonateUser } = config.getCurrentUser() ?? {};
  if (token) config.getCurrentUser = () => ({ name, impersonateUser, token: token() });
  const limit = new RateLimit(`Kubernetes at ${server}`);
  const isPlain = server.startsWith('http:');
  const withContext = contextKeeper();

  async function send(call: Call<k8s.KubeConfig>, options: Options, isStream = false): Promise<Answer> {
    // Read for each request, since tokens and certificates rotate.
    const applied: RequestOptions = {};
    const headers: Record<string, string> = { 'Accept-Encoding': 'identity', ...options.headers };
    // A proxy's complaint may quote the request, and complaints go into logs and objects.
    const withoutToken = (text: string): string =>
      headers.Authorization ? text.replaceAll(headers.Authorization.replace(/^\w+ /, ''), '[token]') : text;
    try {
      await config.applyToHTTPSOptions(applied);
      const { agent, auth, headers: identity, ...tls } = applied;
      Object.assign(headers, auth && { Authorization: `Basic ${Buffer.from(auth).toString('base64')}` }, identity);
      // The library makes an agent for each request. Node's own keeps its connections.
      const inner = proxyUrl ? (agent as http.Agent) : (isPlain ? http : https).globalAgent;
      const terms = { timeoutMs: TIMEOUT_MS, ...options, tls: isPlain ? tls : withContext(tls), isStream };
      const { value, error, ...reply } = await exchange(inner, terms, (one) => call(through(config, headers, one)));
      return { ...reply, data: value ?? undefined, complaint: withoutToken(complaintOf(reply.status, error)) };
    } catch (error) {
      throw new Blind('Unreachable', `cannot reach Kubernetes at ${server}: ${withoutToken(messageOf(error))}`);
    }
  }

  return {
    namespace: config.getContextObject(config.getCurrentContext())?.namespace?.trim() ?? 'default',
    read: (call, options) => limit.read(() => send((one) => call(apisOf(one)), options), options.signal),
    write: (call, options) => limit.write(() => send((one) => call(apisOf(one)), options)),
    async watch(path, query, onEvent, options) {
      // The library would swallow an error that its callback throws.
      const failed = new AbortController();
      const guarded: OnEvent = (type, object) => {
        const refusal = type === 'ERROR' ? errorEvent.safeParse(object).data : undefined;
        if (refusal) limit.note(refusal);
        try {
          if (!failed.signal.aborted) onEvent(type, object);
        } catch (error) {
          failed.abort(error);
        }
      };
      const untilEnd = (one: k8s.KubeConfig): Promise<boolean> =>
        new Promise((resolve, reject) => {
          const done = (error?: Error): void => (error ? reject(error) : resolve(true));
          new k8s.Watch(one).watch(path, query, guarded, done).catch(reject);
        });
      const signal = AbortSignal.any([failed.signal, options.signal ?? failed.signal]);
      const ended = limit.read(() => send(untilEnd, { ...options, signal }, true), signal);
      return ended.finally(() => failed.signal.throwIfAborted());
    },
  };
}
