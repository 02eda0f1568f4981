import { writeFileSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import { Readable } from 'node:stream';
import { describe, expect, test } from '@jest/globals';
import { objectApi } from '../../../../pkg/fleet/kubernetes/api-client.ts';
import { KubernetesApi } from '../../../../pkg/source/kubernetes/api.ts';
import { loadConfig } from '../../../../pkg/source/kubernetes/client.ts';
import { signal } from '../../given.ts';
import { scratch } from '../../scratch.ts';
import { serving } from '../given.ts';
import { kubernetesAt } from './real-client.ts';

const JSON_TYPE = { 'content-type': 'application/json' };
const replying =
  (body: unknown, headers = {}): RequestListener =>
  (_, response) =>
    response.writeHead(200, { ...JSON_TYPE, ...headers }).end(JSON.stringify(body));
const withApi = <T>(answer: RequestListener, use: (api: KubernetesApi) => Promise<T>, token?: () => string) =>
  serving(answer, (address) => use(new KubernetesApi(kubernetesAt(address, token).read, signal)));

describe('a read', () => {
  const metadata = {
    uid: 'u',
    name: 'a',
    namespace: 'n',
    resourceVersion: '1',
    deletionTimestamp: '2026-01-01T00:00:00Z',
  };
  const pods = { kind: 'PodList', metadata: { resourceVersion: '7' }, items: [{ metadata, spec: { containers: [] } }] };

  test("keeps timestamps as text, and has the server's time", async () => {
    const date = 'Mon, 01 Jan 2001 00:00:00 GMT';
    const listed = await withApi(replying(pods, { date }), (api) => api.podsOn('node'));
    expect(listed).toEqual({ items: pods.items, version: 7, serverTimeMs: Date.parse(date) });
  });

  test('refuses one page of a list', async () => {
    const page = { ...pods, metadata: { resourceVersion: '7', continue: 'more' } };
    await expect(withApi(replying(page), (api) => api.podsOn('node'))).rejects.toThrow('continue');
  });

  test('follows no redirect', async () => {
    let requests = 0;
    const answer: RequestListener = (_, response) => (requests++, response.writeHead(302, { location: '/b' }).end());
    await expect(withApi(answer, (api) => api.clusterId())).rejects.toThrow('status 302');
    expect(requests).toBe(1);
  });

  test('keeps its connection, and sends the token that is given for each request', async () => {
    const [ports, tokens] = [new Set(), [] as unknown[]];
    const answer: RequestListener = (request, response) => {
      ports.add(request.socket.remotePort);
      tokens.push(request.headers.authorization);
      replying({ metadata: { uid: 'ours' } })(request, response);
    };
    await withApi(
      answer,
      async (api) => [await api.clusterId(), await api.clusterId()],
      () => `t${tokens.length}`,
    );
    expect([ports.size, tokens]).toEqual([1, ['Bearer t0', 'Bearer t1']]);
  });

  test.each([200, 502])('quotes no token that a reply with status %d repeats', async (status) => {
    const answer: RequestListener = ({ headers }, response) =>
      response.writeHead(status, JSON_TYPE).end(headers.authorization);
    const { message } = await withApi(answer, (api) => api.clusterId()).catch((error) => error);
    expect([message.includes(`status ${status}`), message.includes('secret')]).toEqual([true, false]);
  });

  test('is refused as soon as it passes 128 MiB', async () => {
    const megabytes = Array<Buffer>(300).fill(Buffer.alloc(2 ** 20));
    const answer: RequestListener = (_, response) => Readable.from(megabytes).pipe(response);
    await expect(withApi(answer, (api) => api.clusterId())).rejects.toThrow('larger than 128 MiB');
  });
});

describe('a watch', () => {
  const line = (type: string, object: object) => `${JSON.stringify({ type, object })}\n`;
  const at = (resourceVersion: string) => ({ metadata: { resourceVersion } });
  const watch = (
    answer: RequestListener,
    changed: (object: unknown, isDeleted: boolean) => unknown = () => undefined,
  ) =>
    serving(answer, (address) =>
      objectApi(kubernetesAt(address)).watch({ kind: 'Leak', from: '1', seconds: 1, changed }, signal),
    );

  test('reports changes, and goes on from its last bookmark', async () => {
    const seen: boolean[] = [];
    const lines = line('ADDED', at('2')) + line('DELETED', at('3')) + line('BOOKMARK', at('9'));
    const version = await watch(
      (_, response) => response.end(lines),
      (_, isDeleted) => seen.push(isDeleted),
    );
    expect([version, seen]).toEqual(['9', [false, true]]);
  });

  test('has expired when the server says so, in an event or by its status', async () => {
    const expired = { refusal: 'expired' };
    await expect(watch((_, response) => response.write(line('ERROR', { code: 410 })))).rejects.toMatchObject(expired);
    await expect(watch((_, response) => response.writeHead(410).end())).rejects.toMatchObject(expired);
  });

  test('ends when the server is silent', async () => {
    const silent = serving(
      (_, response) => response.flushHeaders(),
      (address) => kubernetesAt(address).watch('/a', {}, () => undefined, { timeoutMs: 200 }),
    );
    await expect(silent).rejects.toThrow('no answer within 0.2s');
  });
});

test.each([
  ['users: [secret', /^--kubeconfig: (?!.*secret).*$/],
  ['current-context: none', /^--kubeconfig: its current context names no API server$/],
])('the kubeconfig %j is refused in one line', (text, message) => {
  const path = `${scratch}/kubeconfig`;
  writeFileSync(path, text);
  expect(() => loadConfig({ path })).toThrow(message);
});
