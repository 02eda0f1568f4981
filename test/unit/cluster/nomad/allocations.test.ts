import { describe, expect, test } from '@jest/globals';
import { KeptAllocations } from '../../../../pkg/cluster/nomad/allocations.ts';
import { SIZES } from '../../../../pkg/cluster/nomad/sizes.ts';
import type { Reply } from '../../../../pkg/source/replies.ts';
import { NomadApi } from '../../../../pkg/source/nomad/api.ts';
import { Cluster } from '../../../sim/cluster/cluster.ts';

describe('the list of allocations', () => {
  const read = async (get: (path: string) => Reply) => {
    const kept = new KeptAllocations({ ...SIZES, perPage: 50 });
    await kept.update(new NomadApi({ get: async (path) => get(path) }, new AbortController().signal), 1, 1);
    return kept;
  };

  test.each([
    ['in order', 100_000, 3],
    ['that go back, because their tokens are compared as text', 9990, 3],
  ])('is read whole from pages %s', async (_, index, requests) => {
    const cluster = new Cluster();
    cluster.servers.state.index = index;
    for (let i = 0; i < 101; i++) cluster.place();
    let asked = 0;
    const { listed } = await read((path) => {
      if (++asked > 20) throw new Error('the paging does not end');
      return cluster.servers.reply(path);
    });
    expect([listed.size, asked]).toEqual([101, requests]);
  });

  test('makes the pass blind when a server always has another page', async () => {
    const reply = new Cluster().servers.reply('/v1/allocations');
    let page = 0;
    const endless = () => ({ ...reply, headers: { ...reply.headers, 'x-nomad-nexttoken': String(page++) } });
    await expect(read(endless)).rejects.toThrow('the pages of the list never end');
  });
});
