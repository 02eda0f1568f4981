import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, test } from '@jest/globals';
import { agentStatus } from '../../../cmd/allocgc/agent.ts';

const INFO = 'allocgc_info{version="1",mode="enforce"} 1\n';

async function statusOf(listener: RequestListener, port = 0) {
  const server = createServer(listener).listen(port, '127.0.0.1');
  await once(server, 'listening');
  try {
    return await agentStatus({ listen: { port: (server.address() as AddressInfo).port } });
  } finally {
    server.close().closeAllConnections();
  }
}

test('a ready agent gives its mode', async () => {
  expect(await statusOf((_, response) => response.end(INFO))).toEqual({ mode: 'enforce', isController: false });
});

test('an agent is found on a port that browsers refuse', async () => {
  expect(await statusOf((_, response) => response.end(INFO), 10080)).toMatchObject({ mode: 'enforce' });
});

test('a controller that is not ready gives the cause', async () => {
  const status = await statusOf(({ url }, response) =>
    url === '/readyz'
      ? response.writeHead(503).end('no leader\n')
      : response.end(`${INFO}allocgc_controller_leader 1\n`),
  );
  expect(status).toEqual({ mode: 'enforce', isController: true, trouble: 'no leader' });
});

test.each<[string, RequestListener]>([
  ['is another program', (_, response) => response.end('ok')],
  ['closes the connection', ({ socket }) => socket.destroy()],
  ['never answers', () => undefined],
  [
    'redirects',
    ({ url }, response) => (url === '/a' ? response.end(INFO) : response.writeHead(302, { location: '/a' }).end()),
  ],
])('a server that %s is not an agent', async (_, listener) => {
  expect(await statusOf(listener)).toBeUndefined();
});
