import type { AddressInfo } from 'node:net';
import { expect, test } from '@jest/globals';
import { createRoutes, listen } from '../../../pkg/report/routes.ts';
import { makePass, orphan, running } from '../given.ts';
import { metricsOf } from './given.ts';

test('the routes are read-only, and only readiness minds a blind pass', async () => {
  const { world, first } = await running();
  const { server, listener } = createRoutes('worker-3', metricsOf(world).registry);
  world.listener = listener;
  await listen(server, '--listen', { host: '127.0.0.1', port: 0 });
  const ask = (path: string, method = 'GET') =>
    fetch(`http://127.0.0.1:${(server.address() as AddressInfo).port}${path}`, { method });
  const statuses = () =>
    Promise.all(['/healthz', '/readyz', '/leaks', '/metrics'].map(async (path) => (await ask(path)).status));
  try {
    expect(await statuses()).toEqual([200, 503, 503, 200]);
    orphan(world, first);
    await makePass(world);
    expect(await statuses()).toEqual([200, 200, 200, 200]);
    expect(await (await ask('/leaks')).json()).toMatchObject({
      kind: 'List',
      items: [
        {
          apiVersion: 'allocgc.dev/v1alpha1',
          kind: 'Leak',
          metadata: { name: expect.stringMatching(/^[a-z0-9-]{1,63}$/) },
          spec: {
            node: 'worker-3',
            owner: { source: 'nomad', id: first.id, name: 'job0.app[0]' },
            approved: false,
            hold: false,
          },
          status: { phase: 'Suspected', reason: 'Forgotten' },
        },
      ],
    });
    world.partitioned++;
    await makePass(world);
    expect(await statuses()).toEqual([200, 503, 200, 200]);
    expect([(await ask('/leaks', 'DELETE')).status, (await ask('/other')).status]).toEqual([405, 404]);
  } finally {
    server.closeAllConnections();
    server.close();
  }
});
