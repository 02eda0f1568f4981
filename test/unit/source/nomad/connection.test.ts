import type { RequestListener } from 'node:http';
import { describe, expect, test } from '@jest/globals';
import { signal } from '../../given.ts';
import { nomadAt, serving } from '../given.ts';

describe('a mistake in NOMAD_ADDR', () => {
  /** Nomad's routes, under a proxy's prefix. */
  const under =
    (prefix: string): RequestListener =>
    ({ url = '' }, response) => {
      if (url === `${prefix}/v1/node/a`) return response.end('{}');
      if (url.startsWith(`${prefix}/ui/`))
        return response.writeHead(200, { 'content-type': 'text/html' }).end('<html>');
      return response.writeHead(404).end();
    };
  const ask = (answer: RequestListener, end: string, scheme = 'http') =>
    serving(answer, (address) => nomadAt(`${scheme}://${address}${end}`).get('/v1/node/a', signal));

  test.each([
    ['', '/v1', /NOMAD_ADDR ends in \/v1, .* Set it to http:\S+\d$/],
    ['', '/ui/', /NOMAD_ADDR ends in \/ui, /],
    ['', '/ui/jobs', /NOMAD_ADDR ends in \/ui\/jobs, /],
    ['/nomad', '/nomad/v1/', /NOMAD_ADDR ends in \/v1, .* Set it to http:\S+\/nomad$/],
  ])('is named when the server is at "%s" and the address ends in %s', async (prefix, end, message) => {
    await expect(ask(under(prefix), end)).rejects.toThrow(message);
  });

  test.each(['/nomad', '/v1', '/ui'])("is not seen in a proxy's prefix %s", async (prefix) => {
    expect((await ask(under(prefix), prefix)).body).toBe('{}');
  });

  test('is named when the scheme is wrong, either way', async () => {
    await expect(ask(under(''), '', 'https')).rejects.toThrow('NOMAD_ADDR must begin with http://');
    const tls: RequestListener = (_, response) =>
      response.writeHead(400).end('Client sent an HTTP request to an HTTPS server.');
    await expect(ask(tls, '')).rejects.toThrow('NOMAD_ADDR must begin with https://');
  });
});
