import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from '@jest/globals';
import { request } from '../../../../pkg/collector/request.ts';
import { signal } from '../../given.ts';
import { nomadAt, serving } from '../given.ts';

test.each([{ 'x-nomad-token': 'hunter2' }, { 'x-consul-token': 'hunter2' }, { Authorization: 'Bearer hunter2' }])(
  'a complaint that quotes %j loses the token',
  async (headers) => {
    const server = createServer(({ rawHeaders }, response) => response.writeHead(502).end(rawHeaders[1]));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const url = new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
    const { body } = await request(url, { headers, timeout: 5000, agent: false }).finally(() => server.close());
    expect(body).toMatch(/^(Bearer )?\[token\]$/);
  },
);

describe('over HTTP', () => {
  const ask = (env: Record<string, string>, answer: RequestListener) =>
    serving(answer, (address) => nomadAt(`http://${address}/prefix/`, env).get('/v1/node/a', signal));

  test('requests only ever read, and carry the token, region and credentials as they were pasted', async () => {
    const env = { NOMAD_TOKEN: ' secret\r\n', NOMAD_REGION: 'eu&x=1', NOMAD_HTTP_AUTH: 'me:pw' };
    const { body } = await ask(env, ({ method, url, headers }, response) =>
      response.end([method, url, headers['x-nomad-token'], headers.authorization].join(' ')),
    );
    expect(body).toBe(`GET /prefix/v1/node/a?region=eu%26x%3D1 secret Basic ${btoa('me:pw')}`);
  });

  test('a blocking query takes a compressed reply, up to the same size', async () => {
    const wait = (body: Buffer) =>
      serving(
        ({ headers }, response) => response.setHeader('content-encoding', headers['accept-encoding']!).end(body),
        (address) => nomadAt(`http://${address}`, {}).wait!('/v1/node/a', signal, 30_000),
      );
    expect(await wait(gzipSync('[]'))).toMatchObject({ status: 200, body: '[]' });
    const megabyte = gzipSync(Buffer.alloc(2 ** 20));
    await expect(wait(Buffer.concat(Array(129).fill(megabyte)))).rejects.toThrow('larger than');
  });

  test('a reply is refused as soon as it passes 128 MiB', async () => {
    const megabytes = Array<Buffer>(300).fill(Buffer.alloc(2 ** 20));
    await expect(ask({}, (_, response) => Readable.from(megabytes).pipe(response))).rejects.toThrow(
      'larger than 128 MiB',
    );
  });
});
