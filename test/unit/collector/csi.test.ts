import { existsSync, mkdirSync, rmdirSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';
import { csiCollector } from '../../../pkg/collector/csi/csi.ts';
import { systemClock } from '../../../pkg/host/clock.ts';
import { hostAt } from '../../../pkg/host/host.ts';
import { observe } from '../../../pkg/reconcile/observe.ts';
import { kubeletCsiLayout } from '../../../pkg/source/kubernetes/csi-layout.ts';
import { signal } from '../given.ts';
import { scratch } from '../scratch.ts';
import { standIn, status } from './grpc-server.ts';

test('rule 12: the record of an unmounted staging path goes only when its plugin has answered, and nobody needs it', async () => {
  const plugin = await standIn('csi.sock', '/csi.v1.Node/NodeUnstageVolume');
  const record = join(scratch, 'plugins/kubernetes.io/csi/disks/hash/vol_data.json');
  mkdirSync(join(dirname(record), 'globalmount'), { recursive: true });
  writeFileSync(record, '{"driverName":"disks","volumeHandle":"v"}');
  const volumes = csiCollector(
    hostAt(''),
    (tree) => kubeletCsiLayout(scratch, tree),
    () => [],
  );
  const [path] = (await observe([volumes], systemClock)).of(volumes);
  const call = { socket: plugin.socket, volumeId: 'v', path: path.id };
  const remove = (keepsRecord: boolean) =>
    volumes.remove([{ ...path, call, keepsRecord }], { signal, isShared: () => false })[0];

  plugin.failure = { code: status.INTERNAL, details: 'the session is busy' };
  await expect(remove(false)).rejects.toThrow('the session is busy');
  plugin.failure = undefined;
  await remove(true);
  expect([plugin.requests.length, existsSync(record)]).toEqual([2, true]);
  plugin.failure = { code: status.NOT_FOUND, details: 'no such volume' };
  await remove(false);
  expect(existsSync(dirname(record))).toBe(false);
}, 30_000);

test.each(['pod', 'record'])(
  'rule 3: a volume is not unstaged when a new %s appears, even while the call is being prepared',
  async (sign) => {
    const plugin = await standIn(`${sign}.sock`, '/csi.v1.Node/NodeUnstageVolume');
    const root = join(scratch, sign);
    const record = join(root, 'plugins/kubernetes.io/csi/disks/hash/vol_data.json');
    for (const path of [dirname(record), join(root, 'pods/old')]) mkdirSync(path, { recursive: true });
    writeFileSync(record, '{"driverName":"disks","volumeHandle":"v"}');
    const volumes = csiCollector(
      hostAt(''),
      (tree) => kubeletCsiLayout(root, tree),
      () => [join(root, 'pods')],
    );
    const postpone = (why: string): never => {
      throw new Error(`postponed: ${why}`);
    };
    const unstage = async (meanwhile: () => void) => {
      const [path] = (await observe([volumes], systemClock)).of(volumes);
      const call = { socket: plugin.socket, volumeId: 'v', path: path.id };
      const [removed] = volumes.remove([{ ...path, call }], { signal, postpone, isShared: () => false });
      meanwhile();
      return removed;
    };

    const arrive = () => (sign === 'pod' ? mkdirSync(join(root, 'pods/new')) : utimesSync(record, 1, 1));
    await expect(unstage(arrive)).rejects.toThrow('postponed');
    expect([plugin.requests.length, existsSync(record)]).toEqual([0, true]);
    await unstage(() => rmdirSync(join(root, 'pods/old')));
    expect([plugin.requests.length, existsSync(record)]).toEqual([1, false]);
  },
);

test('an inline volume is data, since its plugin deletes it', async () => {
  const root = join(scratch, 'inline');
  for (const volumeLifecycleMode of ['Ephemeral', 'Persistent']) {
    const directory = join(root, 'pods/uid/volumes/kubernetes.io~csi', volumeLifecycleMode);
    mkdirSync(directory, { recursive: true });
    writeFileSync(
      join(directory, 'vol_data.json'),
      JSON.stringify({ driverName: 'd', volumeHandle: 'v', volumeLifecycleMode }),
    );
  }
  const volumes = csiCollector(
    hostAt(''),
    (tree) => kubeletCsiLayout(root, tree),
    () => [],
  );
  expect((await observe([volumes], systemClock)).of(volumes).map(({ data }) => data)).toEqual([true, false]);
});
