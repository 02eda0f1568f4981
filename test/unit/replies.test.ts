import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Readable } from 'node:stream';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parse } from 'yaml';
import { runCommand } from '../../pkg/host/command.ts';
import { Blind } from '../../pkg/model/verdict.ts';
import { leaksOf } from '../../pkg/report/leak.ts';
import { allOf } from '../../pkg/report/listeners.ts';
import { changeLog, createLogger } from '../../pkg/report/log.ts';
import { createMetrics } from '../../pkg/report/metrics.ts';
import { renderLeaks } from '../../pkg/report/output.ts';
import { KubernetesApi } from '../../pkg/source/kubernetes/api.ts';
import { NomadApi } from '../../pkg/source/nomad/api.ts';
import type { Reply } from '../../pkg/host/http.ts';
import { readConnection } from '../../pkg/source/nomad/connection.ts';
import { httpTransport } from '../../pkg/source/nomad/http.ts';
import { SwarmApi } from '../../pkg/source/swarm/api.ts';
import { recordOf } from '../sim/servers.ts';
import { look, orphan, running } from './given.ts';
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

describe('over HTTP', () => {
  async function ask(env: Record<string, string>, answer: RequestListener) {
    const server = createServer(answer).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const NOMAD_ADDR = `http://127.0.0.1:${(server.address() as AddressInfo).port}/prefix/`;
    try {
      return await httpTransport(() => readConnection({ NOMAD_ADDR, ...env })).get('/v1/node/a', signal);
    } finally {
      server.closeAllConnections();
      server.close();
    }
  }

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
      await look(world);
      world.servers.reply = () => ({ status: 500, headers: {}, body: name });
      await look(world);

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
