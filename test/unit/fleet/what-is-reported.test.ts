import { expect, test } from '@jest/globals';
import { objectApi } from '../../../pkg/fleet/kubernetes/api-client.ts';
import { wantedLeaks } from '../../../pkg/fleet/leak-objects.ts';
import type { KubeClient } from '../../../pkg/source/kubernetes/client.ts';
import { leaveRemains, many, running, timeUntilGone } from '../given.ts';

test('leaks that are gone never crowd a finding out of a report, which the controller would take for a hold', async () => {
  const { world, workloads } = await running(many(2));
  leaveRemains(world, workloads[0]);
  await timeUntilGone(world, workloads[0]);
  const { ledger } = world.lastLook!;
  const [{ status }] = ledger.collected;
  const owner = { source: 'nomad', id: workloads[1].id };
  const owners = { [`nomad/${owner.id}`]: { owner, statuses: [{ ...status, phase: 'Reported' as const }] } };
  const { leaks, unlisted } = wantedLeaks(
    'node',
    { ...ledger, owners },
    { most: 1, fit: (all) => [...all], commandsFor: () => '' },
  );
  expect([leaks.map((leak) => leak.status.phase), unlisted]).toEqual([['Reported'], 0]);
});

test("an agent's pod that is being deleted has not crashed", async () => {
  const status = { containerStatuses: [{ name: 'agent', state: { terminated: { exitCode: 0 } } }] };
  const items = [{ deletionTimestamp: new Date(0) }, {}].map((metadata) => ({ metadata, status }));
  const client = { namespace: 'allocgc', read: () => Promise.resolve({ data: { items } }) } as unknown as KubeClient;
  expect((await objectApi(client).listAgentPods()).map(({ exitCode }) => exitCode)).toEqual([undefined, 0]);
});
