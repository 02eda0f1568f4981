// The request of a `preStop` hook. allocgc sends it as root from the host's network, and a workload wrote its text.
import http from 'node:http';
import https from 'node:https';
import { canonicalAddress } from '../../host/address.ts';
import type { HookRequest } from '../../model/hook.ts';

/** The kubelet reads this much of a reply before it goes on. */
const REPLY_BYTES = 10 * 1024;
const NOT_TLS = 'EPROTO';

/**
 * The pod's own address is one that the runtime gave it and that its network namespace still holds. Neither fact is
 * enough alone: a pod may add any address to its namespace, and an address that it has lost may be another pod's.
 * @param given the sandbox's addresses by the runtime, with the main one first
 */
export function targetOf({ host, held }: HookRequest, given: readonly string[]): { address: string } | { why: string } {
  const own = given.flatMap((one) => canonicalAddress(one) ?? []).filter((one) => held.includes(one));
  if (own.length === 0) return { why: 'the pod has no address of its own, so the request was not sent' };
  const address = own.find((one) => host === undefined || one === canonicalAddress(host));
  return address ? { address } : { why: "its host is not the pod's own address, so the request was not sent" };
}

/** As for the kubelet, any reply is a success, and HTTPS falls back to HTTP without the credentials. Gives why it failed. */
export async function sendHook(request: HookRequest, address: string, ms: number): Promise<string | undefined> {
  const signal = AbortSignal.timeout(ms);
  const codeOf = (one: HookRequest): Promise<string | undefined> =>
    // Only the code: a message may quote a header.
    get(one, address, signal).catch((error: unknown) => (error as NodeJS.ErrnoException).code ?? 'no reply');
  const headers = request.headers.filter(({ name }) => name.toLowerCase() !== 'authorization');
  const first = await codeOf(request);
  const code = first === NOT_TLS ? await codeOf({ ...request, isTls: false, headers }) : first;
  return code && `the request ended with ${code}`;
}

/** The path cannot name another host, and Node follows no redirect. */
function get({ isTls, port, path, headers }: HookRequest, host: string, signal: AbortSignal): Promise<undefined> {
  return new Promise((resolve, reject) => {
    const { pathname, search } = new URL(path, 'http://pod');
    // A pod's certificate is never checked, by the kubelet either. An agent of its own uses no proxy.
    const options = { host, port, path: pathname + search, signal, agent: false, rejectUnauthorized: false };
    const sent = (isTls ? https : http).request({ ...options, headers: headersOf(headers) });
    sent.on('error', reject).on('close', () => resolve(undefined));
    sent.end().on('response', (response) => {
      let bytes = 0;
      response.on('error', reject).on('data', ({ length }: Buffer) => {
        if ((bytes += length) < REPLY_BYTES) return;
        resolve(undefined);
        sent.destroy();
      });
    });
  });
}

function headersOf(list: HookRequest['headers']): http.OutgoingHttpHeaders {
  const given = new Map<string, string[]>();
  for (const { name, value } of list) given.set(name.toLowerCase(), [...(given.get(name.toLowerCase()) ?? []), value]);
  const entries = [...given].map(([name, values]) => [name, values.length > 1 ? values : values[0]] as const);
  // Workloads may know the kubelet's hooks by this name.
  return { 'user-agent': 'kube-lifecycle/allocgc', accept: '*/*', ...Object.fromEntries(entries) };
}
