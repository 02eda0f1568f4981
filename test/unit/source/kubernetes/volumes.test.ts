import { describe, expect, test } from '@jest/globals';
import { MINUTE } from '../../given.ts';
import {
  A,
  DEAD_KUBELET,
  type Given,
  judge,
  KUBELET_STARTED,
  node,
  published,
  ROOT,
  STAGED,
  staging,
  STAGING,
} from './given.ts';

describe("rule 12: the kubelet's record of a volume", () => {
  const pathOf = async (given: Given, id = STAGED) => (await judge(given)).of(id)?.resources[0];
  const idle = staging({ mounted: false });

  test('goes only after a call to the plugin, with the path as the kubelet writes it', async () => {
    const call = { volumeId: 'v', path: STAGING.replace(ROOT, '/var/lib/kubelet') };
    expect(await pathOf({ volumes: [idle] })).toMatchObject({ call, keepsRecord: false });
    expect(await pathOf({ volumes: [published(A, { mounted: false })] }, A)).toHaveProperty('call');
    for (const kubelet of [{}, DEAD_KUBELET])
      expect(await pathOf({ volumes: [idle], pluginDown: true, kubelet })).toHaveProperty(
        'needsApproval.reason',
        'PluginDown',
      );
  });

  test('stays for a live kubelet that wrote it, or that reports the volume in use', async () => {
    const fresh = { writtenAt: KUBELET_STARTED + 1 };
    for (const given of [
      { volumes: [{ ...idle, ...fresh }] },
      { volumes: [staging()], volumesInUse: ['kubernetes.io/csi/disks^v'] },
    ]) {
      expect([(await judge(given)).leaks, (await judge({ ...given, kubelet: DEAD_KUBELET })).leaks]).toEqual([
        [],
        [STAGED],
      ]);
    }
    expect(await pathOf({ volumes: [staging(fresh)] })).toMatchObject({ keepsRecord: true });
  });

  test("stays after an unmount, and so does the staging path, until the kubelet's turn is over", async () => {
    const pass = node();
    const goingAt = async (uptimeMs: number, mounted: boolean) => {
      const { verdict, resources } = (
        await pass({ volumes: [published(A, { mounted }), staging()], kubelet: { uptimeMs } })
      ).of(A);
      const going = resources.filter((one) => verdict.is === 'unwanted' && !verdict.spare.includes(one));
      return going.map((one) => `${one.step}${'keepsRecord' in one && one.keepsRecord ? ' only' : ' and unlink'}`);
    };
    expect([
      await goingAt(0, true),
      await goingAt(MINUTE, false),
      await goingAt(3 * MINUTE, false),
      await goingAt(4 * MINUTE, false),
    ]).toEqual([['unpublish only'], [], [], ['unpublish and unlink', 'unstage and unlink']]);
  });
});
