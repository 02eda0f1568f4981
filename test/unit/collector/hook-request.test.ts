import type { IncomingMessage } from 'node:http';
import { expect, test } from '@jest/globals';
import { sendHook, targetOf } from '../../../pkg/collector/cri/hook-request.ts';
import type { HookRequest } from '../../../pkg/model/hook.ts';
import { serving } from '../source/given.ts';

const [OWN, OWN_V6, OTHER] = ['10.244.0.5', 'fd00::5', '10.244.0.6'];
const plain: HookRequest = { isTls: false, port: 80, path: '/', headers: [], held: [OWN, OWN_V6] };
const NOT_SENT = { why: expect.stringContaining('not sent') };

test.each<[string, Partial<HookRequest>, string[], object]>([
  ["goes to the pod's main address", {}, [OWN, OWN_V6], { address: OWN }],
  ['may name another of its own addresses', { host: 'fd00:0::5' }, [OWN, OWN_V6], { address: OWN_V6 }],
  ['may not name another address', { host: OTHER }, [OWN], NOT_SENT],
  ['may not name a host', { host: 'localhost' }, [OWN], NOT_SENT],
  ['may not name an address that the pod gave itself', { host: OTHER, held: [OWN, OTHER] }, [OWN], NOT_SENT],
  ['does not go to an address that the pod has lost', { held: [] }, [OWN], NOT_SENT],
  ["is not sent for a pod on the host's network", {}, [''], NOT_SENT],
])('a request %s', (_, change, given, target) => {
  expect(targetOf({ ...plain, ...change }, given)).toEqual(target);
});

/** Sends a hook to a server of the test's own, which redirects each request to itself. */
async function received(change: Partial<HookRequest>, answers = true) {
  const requests: IncomingMessage[] = [];
  const failure = await serving(
    (request, response) => requests.push(request) && answers && response.writeHead(302, { location: '/next' }).end(),
    (address) => {
      const [host, port] = address.split(':');
      return sendHook({ ...plain, port: Number(port), ...change }, host, answers ? 10_000 : 50);
    },
  );
  return { failure, requests: requests.map(({ url, headers }) => ({ url, ...headers })) };
}

const headers = Object.entries({ Authorization: 'hunter2', Host: 'shop', 'X-A': '1', 'x-a': '2' }).map(
  ([name, value]) => ({ name, value }),
);

test('its path and headers arrive, any reply is a success, and a redirect is not followed', async () => {
  expect(await received({ path: 'quit now?a=1', headers })).toMatchObject({
    failure: undefined,
    requests: [{ url: '/quit%20now?a=1', authorization: 'hunter2', host: 'shop', 'x-a': '1, 2' }],
  });
});

test.each(['//localhost:1/quit', 'http://localhost:1/quit'])('the path %s names no other server', async (path) => {
  expect((await received({ path })).requests).toMatchObject([{ url: '/quit' }]);
});

test('HTTPS falls back to HTTP without the credentials', async () => {
  const { failure, requests } = await received({ isTls: true, headers });
  expect([failure, requests.length, JSON.stringify(requests).includes('hunter2')]).toEqual([undefined, 1, false]);
});

test('a failure quotes nothing of the hook', async () => {
  const bad = await received({ headers: [{ name: 'hunter2', value: 'a\r\nb' }] });
  expect(bad).toEqual({ failure: 'the request ended with ERR_INVALID_CHAR', requests: [] });
  expect((await received({}, false)).failure).toBe('the request ended with ABORT_ERR');
});
