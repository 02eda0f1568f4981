import { describe, expect, test } from '@jest/globals';
import { DEFAULT_KINDS } from '../../../../pkg/model/resource.ts';
import type { Settings } from '../../../sim/world.ts';
import { MINUTE } from '../../given.ts';
import { led } from '../given.ts';

describe('CSI claims of a deleted node', () => {
  async function stranded(settings: Partial<Settings>, count = 1) {
    const given = await led(Array(count).fill({ claims: true }), settings);
    const { cluster, servers, first } = given;
    servers.state.registered.clear();
    servers.state.nodes.delete('a');
    cluster.change(() => servers.update(first, { desired: 'stop', status: 'lost' }));
    return given;
  }
  const collect = new Set([...DEFAULT_KINDS, 'csi-claim']);

  test('are reported with the commands that release them, and an approved detach fails without blaming the token', async () => {
    const { cluster, first, deleted } = await stranded({});
    expect([await deleted(), cluster.stateOf(`${first.id}/data`)]).toEqual([[], 'Reported NodeDeleted Finding']);
    const [leak] = cluster.api.all('leaks');
    expect(leak.status.message).toMatch(/`nomad system gc`.*`nomad volume deregister -force -namespace default data`/);
    cluster.approved.add(leak.spec.owner.id);
    cluster.api.say('leaks', leak, { approved: true });
    expect(await deleted(5000)).toEqual(['claim 0']);
    expect(cluster.leaks[0].status).toMatchObject({
      phase: 'Failed',
      message: expect.stringMatching(/`nomad system gc`.*The token is not the cause/),
    });
    cluster.servers.state.claimed.clear();
    await deleted(MINUTE);
    expect(cluster.api.all('leaks')).toMatchObject([
      { metadata: { uid: leak.metadata.uid }, status: { phase: 'Collected' } },
    ]);
  });

  test('get a detach call when their kind is named', async () => {
    expect(await (await stranded({ collect })).deleted()).toEqual(['claim 0']);
  });

  test('that one detach would release together wait until each is approved', async () => {
    const { cluster, servers, all, deleted } = await stranded({}, 2);
    cluster.change(() => servers.update(all[1], { desired: 'stop', status: 'lost' }));
    await deleted();
    const approve = ({ id }) => {
      const leak = cluster.api.all('leaks').find(({ spec }) => spec.owner.id === `${id}/data`)!;
      cluster.approved.add(leak.spec.owner.id);
      cluster.api.say('leaks', leak, { approved: true });
    };
    approve(all[0]);
    expect([await deleted(), cluster.stateOf(`${all[0].id}/data`)]).toEqual([[], 'Held NodeDeleted InUse']);
    approve(all[1]);
    expect(await deleted()).toEqual(['claim 0', 'claim 1']);
  });

  test('stay while a wanted allocation claims the volume from the same node', async () => {
    const { cluster, first, deleted } = await stranded({ collect }, 2);
    expect([await deleted(), cluster.stateOf(`${first.id}/data`)]).toEqual([[], 'Held NodeDeleted InUse']);
  });
});
