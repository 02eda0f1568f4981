import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { Blind } from '../../../pkg/model/verdict.ts';
import type { Reply } from '../../../pkg/source/replies.ts';
import { KubernetesApi } from '../../../pkg/source/kubernetes/api.ts';
import { connectToSwarm } from '../../../pkg/source/swarm/api.ts';
import { managerOf } from '../../sim/docker.ts';
import { signal } from '../given.ts';
import { hostile, SEEDED } from '../hostile.ts';
import { serving } from './given.ts';
import { kubernetesAt } from './kubernetes/real-client.ts';

describe.each([
  {
    name: 'Swarm',
    absence: '{"message":"task a not found"}',
    async ask(reply: Reply) {
      const manager = async (path: string) =>
        path === '/swarm' ? { ...reply, status: 200, body: '{"ID":"ours"}' } : reply;
      return (await connectToSwarm([managerOf(manager)], signal)).task('a');
    },
  },
  {
    name: 'Kubernetes',
    absence: '{"kind":"Status","reason":"NotFound","details":{"name":"a"}}',
    ask: ({ status, body }: Reply) =>
      serving(
        (_, response) => response.writeHead(status, { 'content-type': 'application/json' }).end(body),
        (address) => new KubernetesApi(kubernetesAt(address).read, signal).pod('default', 'a', 'uid'),
      ),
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
