import { describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../given.ts';
import { led } from '../given.ts';

const IN_CONSUL = { inConsul: true };

async function withDeletedNode(...more: Parameters<typeof led>[0] & object) {
  const given = await led([IN_CONSUL, { ...IN_CONSUL, node: 'b' }, ...more]);
  const { cluster, servers, first } = given;
  cluster.change(() => {
    servers.update(first, { desired: 'stop', status: 'lost' });
    servers.state.nodes.delete('a');
  });
  return { ...given, endAgent: () => cluster.change(() => cluster.catalog.agents.delete('a')) };
}

describe("Consul's catalog", () => {
  test('a service of a deleted node stays while its Consul agent runs, and then goes, also after its record', async () => {
    const { cluster, first, deleted, purge, endAgent } = await withDeletedNode();
    expect([await deleted(), cluster.stateOf(first.id)]).toEqual([[], undefined]);
    purge(first);
    await deleted(MINUTE);
    endAgent();
    expect(await deleted()).toEqual(['service 0']);
  });

  test("rule 2: another cluster's service on that node stays, and is a finding", async () => {
    const { cluster, all, deleted, endAgent } = await withDeletedNode({ ...IN_CONSUL, foreign: true });
    endAgent();
    expect([await deleted(), cluster.stateOf(all[2].id)]).toEqual([['service 0'], 'Reported Unproven Finding']);
  });

  test('a service goes although its allocation was hidden from the token when the list was read', async () => {
    const { cluster, servers, first, deleted, replaceLeader } = await led([
      { ...IN_CONSUL, namespace: 'billing' },
      { node: 'b' },
    ]);
    servers.distortions.filtered++;
    cluster.change(() => {
      servers.update(first, { desired: 'stop', status: 'lost' });
      servers.state.nodes.delete('a');
      cluster.catalog.agents.delete('a');
    });
    await replaceLeader();
    expect(await deleted()).toEqual([]);
    servers.distortions.filtered--;
    expect(await deleted()).toEqual(['service 0']);
  });

  test('a service of a node that is only down stays', async () => {
    const { cluster, servers, first, deleted, endAgent } = await withDeletedNode();
    servers.state.nodes.set('a', 'down');
    endAgent();
    expect([await deleted(), cluster.stateOf(first.id)]).toEqual([[], 'Reported NodeNotReady Finding']);
  });

  test.each([
    ['down', 'NoLeader'],
    ['filtered', 'Forbidden'],
  ] as const)(
    "rule 4: while Consul is %s, its leak stays listed, and Nomad's registrations still go",
    async (fault, reason) => {
      const { cluster, all, first, end, deleted, endAgent } = await withDeletedNode({ node: 'b' });
      endAgent();
      await deleted(40_000);
      cluster.catalog.distortions[fault]++;
      end(all[2]);
      expect(await deleted()).toEqual(['registration 2']);
      expect([cluster.stateOf(first.id), cluster.lastLook!.answers[0].unseen?.reason]).toEqual([
        'Suspected NodeDeleted Grace',
        reason,
      ]);
      cluster.catalog.distortions[fault]--;
      expect(await deleted()).toEqual(['registration 2', 'service 0']);
    },
  );
});
