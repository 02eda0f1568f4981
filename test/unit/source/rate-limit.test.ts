import { describe, expect, test } from '@jest/globals';
import { hostAt } from '../../../pkg/host/host.ts';
import { RateLimit } from '../../../pkg/source/rate-limit.ts';
import { swarmManagers } from '../../../pkg/source/swarm/managers.ts';
import { signal } from '../given.ts';
import { nomadAt, serving } from './given.ts';
import { kubernetesAt } from './kubernetes/real-client.ts';

describe.each<[string, (address: string) => (path: string, signal: AbortSignal) => Promise<{ status: number }>]>([
  ['Nomad', (address) => nomadAt(`http://${address}`).get],
  [
    'Swarm',
    (address) => {
      const [manager] = swarmManagers([address], hostAt(''), {});
      return (_, signal) => manager((docker) => docker.swarmInspect(), signal);
    },
  ],
  [
    'Kubernetes',
    (address) =>
      (
        ({ read }) =>
        (name) =>
          read(({ core }) => core.readNode({ name }), {})
      )(kubernetesAt(address)),
  ],
  [
    'a Kubernetes watch',
    (address) =>
      (
        ({ watch }) =>
        (path) =>
          watch(path, {}, () => undefined, {})
      )(kubernetesAt(address)),
  ],
])('after a 429 from %s', (_, connect) => {
  const date = 'Mon, 01 Jan 2001 00:00:00 GMT';

  test.each([{ 'retry-after': '600' }, { date, 'retry-after': date.replace(':00:', ':10:') }])(
    'no request is sent for as long as %j says',
    async (headers) => {
      let requests = 0;
      await serving(
        (_, response) => (requests++, response.writeHead(429, headers).end()),
        async (address) => {
          const get = connect(address);
          const limited = { reason: 'RateLimited', message: expect.stringMatching(/429.*next (600|5\d\d)s/) };
          for (const path of ['/a', '/b']) await expect(get(path, signal)).rejects.toMatchObject(limited);
        },
      );
      expect(requests).toBe(1);
    },
  );

  test('a 503 with Retry-After is honoured too, and one without is an ordinary reply', async () => {
    let requests = 0;
    await serving(
      (_, response) => response.writeHead(503, ++requests > 1 ? { 'retry-after': '600' } : {}).end(),
      async (address) => {
        const get = connect(address);
        expect((await get('/a', signal)).status).toBe(503);
        const limited = { reason: 'RateLimited', message: expect.stringMatching(/503.*next (600|5\d\d)s/) };
        for (const path of ['/b', '/c']) await expect(get(path, signal)).rejects.toMatchObject(limited);
      },
    );
    expect(requests).toBe(2);
  });

  test('a short wait is sat out, and the read then succeeds', async () => {
    const times: number[] = [];
    const { status } = await serving(
      (_, response) => response.writeHead(times.push(performance.now()) > 1 ? 200 : 429, { 'retry-after': '1' }).end(),
      (address) => connect(address)('/a', signal),
    );
    expect([status, times.length, times[1] - times[0] >= 1000]).toEqual([200, 2, true]);
  });
});

test('without Retry-After the wait doubles, and a write is never sent again', async () => {
  let requests = 0;
  const refuse = async () => (requests++, { status: 429, headers: {} });
  const limit = new RateLimit('the server');
  await expect(limit.write(refuse)).rejects.toThrow('next 1s');
  expect(requests).toBe(1);
  await expect(limit.read(refuse)).rejects.toThrow('next 2s');
  await expect(limit.write(refuse)).rejects.toThrow('429');
  expect(requests).toBe(2);
});

test('a wait that Kubernetes asks for inside a watch keeps back watches, reads and writes', async () => {
  let requests = 0;
  const event = { type: 'ERROR', object: { kind: 'Status', code: 429, details: { retryAfterSeconds: 600 } } };
  await serving(
    (_, response) => (requests++, response.end(`${JSON.stringify(event)}\n`)),
    async (address) => {
      const { watch, read, write } = kubernetesAt(address);
      const follow = () => watch('/a', {}, () => undefined, {});
      await follow();
      await expect(follow()).rejects.toMatchObject({ reason: 'RateLimited' });
      for (const send of [read, write])
        await expect(send(({ core }) => core.readNode({ name: 'a' }), {})).rejects.toThrow(/429.*next (600|5\d\d)s/);
    },
  );
  expect(requests).toBe(1);
});
