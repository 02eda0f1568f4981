import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Readable } from 'node:stream';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parse } from 'yaml';
import { runCommand } from '../../pkg/host/command.ts';
import { hostAt } from '../../pkg/host/host.ts';
import { kubeClient } from '../../pkg/source/kubernetes/client.ts';
import { RateLimit } from '../../pkg/source/rate-limit.ts';
import { Blind } from '../../pkg/model/verdict.ts';
import { leaksOf } from '../../pkg/report/leak.ts';
import { allOf } from '../../pkg/report/listeners.ts';
import { changeLog, createLogger } from '../../pkg/report/log.ts';
import { createMetrics } from '../../pkg/report/metrics.ts';
import { renderLeaks } from '../../pkg/inspect/output.ts';
import { KubernetesApi } from '../../pkg/source/kubernetes/api.ts';
import { NomadApi } from '../../pkg/source/nomad/api.ts';
import type { Reply } from '../../pkg/source/http.ts';
import { readConnection } from '../../pkg/source/nomad/connection.ts';
import { httpTransport } from '../../pkg/source/nomad/http.ts';
import { SwarmApi } from '../../pkg/source/swarm/api.ts';
import { swarmManagers } from '../../pkg/source/swarm/managers.ts';
import { recordOf } from '../sim/servers.ts';
import { makePass, orphan, running } from './given.ts';
import { hostile, SEEDED } from './hostile.ts';

const LEADER = { 'x-nomad-index': '7', 'x-nomad-knownleader': 'true', 'x-nomad-lastcontact': '0' };
const { signal } = new AbortController();
const lookUp = (id: string, reply: Reply) => new NomadApi({ get: async () => reply }, signal).allocation(id);

describe("the server's replies", () => {
  test("only the leader's own 404 says that an allocation is absent", async () => {
    expect(await lookUp('a', { status: 404, headers: LEADER, body: 'alloc not found' })).toEqual({ index: 7 });
    const replies = fc.record({
      status: fc.constantFrom(404, 404, 200, 204, 301, 403, 429, 500, 502),
      headers: fc.oneof(fc.constant(LEADER), fc.subarray(Object.entries(LEADER)).map(Object.fromEntries)),
      body: fc.oneof(hostile, fc.json(), fc.constantFrom('alloc not found', 'node not found', 'null')),
    });
    await fc.assert(
      fc.asyncProperty(replies, async (reply) => {
        fc.pre(!(reply.status === 404 && reply.body === 'alloc not found' && Object.keys(reply.headers).length === 3));
        const refusal = await lookUp('a', reply).catch((error) => error);
        expect(refusal).toBeInstanceOf(Blind);
        expect(refusal.message.length).toBeLessThan(400);
      }),
      SEEDED,
    );
  });

  test('a record with a garbled field is refused, or says what it said before', async () => {
    const { world, first } = await running();
    const record = recordOf(world.servers.of(first)!);
    const garbage = fc.jsonValue().filter((value) => typeof value !== 'string');
    await fc.assert(
      fc.asyncProperty(fc.constantFrom(...Object.keys(record)), garbage, async (field, value) => {
        const body = JSON.stringify({ ...record, [field]: value });
        const answer = await lookUp(first.id, { status: 200, headers: LEADER, body }).catch((error) => error);
        if (!(answer instanceof Blind))
          expect(answer.record).toMatchObject({ ID: first.id, DesiredStatus: 'run', ClientStatus: 'running' });
      }),
      SEEDED,
    );
    await expect(lookUp('another', { status: 200, headers: LEADER, body: JSON.stringify(record) })).rejects.toThrow(
      'about another',
    );
  });
});

describe.each([
  {
    name: 'Swarm',
    absence: '{"message":"task a not found"}',
    async ask(reply: Reply) {
      const manager = async (path: string) =>
        path === '/swarm' ? { ...reply, status: 200, body: '{"ID":"ours"}' } : reply;
      return (await SwarmApi.connect([manager], signal)).task('a');
    },
  },
  {
    name: 'Kubernetes',
    absence: '{"kind":"Status","reason":"NotFound","details":{"name":"a"}}',
    ask: (reply: Reply) => new KubernetesApi(async () => reply, signal).pod('default', 'a', 'uid'),
  },
])("$name's replies", ({ absence, ask }) => {
  test('only its own 404 says that an owner is absent', async () => {
    expect(await ask({ status: 404, headers: {}, body: absence })).toBeUndefined();
    const bodies = fc.oneof(
      hostile,
      fc.json(),
      fc.constantFrom(absence, '{"message":"page not found"}', '{"kind":"Status","reason":"NotFound","details":{}}'),
    );
    await fc.assert(
      fc.asyncProperty(fc.constantFrom(404, 404, 200, 401, 403, 500, 503), bodies, async (status, body) => {
        fc.pre(!(status === 404 && body === absence));
        await expect(ask({ status, headers: {}, body })).rejects.toBeInstanceOf(Blind);
      }),
      SEEDED,
    );
  });
});

describe("Nomad's refusals", () => {
  const refused = (status: number, body: string, isAnonymous = false) =>
    new NomadApi({ isAnonymous, get: async () => ({ status, headers: {}, body }) }, signal).allocation('a');

  test('blame the token only where it is the cause, and say when there is none', async () => {
    await expect(refused(403, 'Permission denied', true)).rejects.toThrow('none is set. Set NOMAD_TOKEN');
    await expect(refused(403, 'Permission denied')).rejects.toThrow('the token lacks read-job');
    await expect(refused(500, 'rpc error: Unknown allocation "a"')).rejects.toThrow('the token lacks read-job');
    await expect(refused(500, 'rpc error: Unknown allocation')).rejects.toMatchObject({ reason: 'UnexpectedReply' });
  });

  test('a client that is too busy to answer may still run the allocation', async () => {
    const api = new NomadApi({ get: async () => ({ status: 429, headers: {}, body: '' }) }, signal);
    await expect(api.hasRunner('a', { ID: 'n', Status: 'ready' }, 'global')).rejects.toThrow('429');
  });
});

async function serving<T>(answer: RequestListener, use: (address: string) => Promise<T>): Promise<T> {
  const server = createServer(answer).listen(0, '127.0.0.1');
  await once(server, 'listening');
  try {
    return await use(`127.0.0.1:${(server.address() as AddressInfo).port}`);
  } finally {
    server.closeAllConnections();
    server.close();
  }
}

const nomadAt = (NOMAD_ADDR: string, env = {}) => httpTransport(() => readConnection({ NOMAD_ADDR, ...env }));
const kubernetesAt = (address: string) =>
  kubeClient({ server: `http://${address}`, namespace: 'default', options: async () => ({}) });

describe.each<[string, (address: string) => (path: string, signal: AbortSignal) => Promise<{ status: number }>]>([
  ['Nomad', (address) => nomadAt(`http://${address}`).get],
  ['Swarm', (address) => swarmManagers([address], hostAt(''), {})[0]],
  [
    'Kubernetes',
    (address) =>
      (
        (client) => (path) =>
          client.send(path)
      )(kubernetesAt(address)),
  ],
  [
    'a Kubernetes watch',
    (address) =>
      (
        (client) => (path) =>
          client.watch(path, {})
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

  test('a reply is refused as soon as it passes 128 MiB', async () => {
    const megabytes = Array<Buffer>(300).fill(Buffer.alloc(2 ** 20));
    await expect(ask({}, (_, response) => Readable.from(megabytes).pipe(response))).rejects.toThrow(
      'larger than 128 MiB',
    );
  });
});

test("a command's output is refused as soon as it passes 128 MiB", async () => {
  await expect(runCommand('yes', ['yes'], {})).rejects.toThrow('yes printed more than 128 MiB');
});

test('any text reaches a command as one argument', async () => {
  await fc.assert(
    fc.asyncProperty(hostile, async (text) =>
      expect(await runCommand('printf', ['printf', '%s', text], {})).toBe(text),
    ),
    { ...SEEDED, numRuns: 30 },
  );
});

test('a name or an error from the server stays text in tables, JSON, YAML, logs and metrics', async () => {
  const obeyed = /[^\P{Cc}\n]|[\u202e\u2028]/u;
  await fc.assert(
    fc.asyncProperty(hostile, async (name) => {
      const { world, first } = await running([{ name }]);
      const lines: string[] = [];
      const metrics = createMetrics(
        { version: '1', mode: 'report', sources: ['nomad'], kinds: [] },
        world.agent!.program.machine.clock,
      );
      world.listener = allOf(changeLog(createLogger('info', { write: (line) => lines.push(line) })), metrics.listener);
      orphan(world, first);
      await makePass(world);
      world.servers.reply = () => ({ status: 500, headers: {}, body: name });
      await makePass(world);

      const leaks = leaksOf('node', world.lastLook!.ledger);
      const [table, wide, json, yaml] = (['table', 'wide', 'json', 'yaml'] as const).map((format) =>
        renderLeaks(leaks, format, 0),
      );
      for (const text of [table, wide, json, yaml, ...lines])
        expect([obeyed.test(text), text.length < 8000]).toEqual([false, true]);
      expect(table.split('\n')).toHaveLength(4);
      expect(JSON.parse(json).items[0].spec.owner.name.slice(0, 200)).toBe(`${name}.app[0]`.slice(0, 200));
      expect(parse(yaml)).toEqual(JSON.parse(json));
      expect(lines.map((line) => [line.indexOf('\n') === line.length - 1, JSON.parse(line).level])).toEqual([
        [true, 'info'],
        [true, 'error'],
      ]);
      const labels = [...(await metrics.registry.metrics()).matchAll(/="([^]*?)"[,}]/g)].map(([, value]) => value);
      expect(labels.filter((value) => !/^[\w.+-]+$/.test(value))).toEqual([]);
    }),
    { ...SEEDED, numRuns: 100 },
  );
});
