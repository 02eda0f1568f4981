import { describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../given.ts';
import { led } from '../given.ts';

describe("the cluster's identity", () => {
  test.each([
    ['other signing keys', ['other']],
    ['no signing keys', []],
  ])('servers of the same region with %s are not believed, also by a new leader', async (_, keys) => {
    const { cluster, servers, first, end, deleted, replaceLeader } = await led();
    servers.keys = keys;
    end(first);
    await replaceLeader();
    expect([await deleted(), cluster.lastLook!.answers[0].blind?.reason]).toEqual([[], 'OtherCluster']);
  });

  test('lasts while the keys rotate', async () => {
    const { servers, first, end, deleted } = await led();
    servers.keys = ['first', 'second'];
    await deleted(MINUTE);
    servers.keys = ['second'];
    end(first);
    expect(await deleted()).toEqual(['registration 0']);
  });
});
