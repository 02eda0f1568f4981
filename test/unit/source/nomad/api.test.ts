import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { Blind } from '../../../../pkg/model/verdict.ts';
import type { Reply } from '../../../../pkg/source/replies.ts';
import { NomadApi } from '../../../../pkg/source/nomad/api.ts';
import { recordOf } from '../../../sim/servers.ts';
import { running, signal } from '../../given.ts';
import { hostile, SEEDED } from '../../hostile.ts';

const LEADER = { 'x-nomad-index': '7', 'x-nomad-knownleader': 'true', 'x-nomad-lastcontact': '0' };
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
      'about a different one',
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
