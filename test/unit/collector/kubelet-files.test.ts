import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { cgroupCollector } from '../../../pkg/collector/cgroup/cgroup.ts';
import { cniCacheCollector } from '../../../pkg/collector/cni-cache/cni-cache.ts';
import { csiCollector } from '../../../pkg/collector/csi/csi.ts';
import { contentsOf } from '../../../pkg/collector/pod-directory/contents.ts';
import { podDirectoryCollector } from '../../../pkg/collector/pod-directory/pod-directory.ts';
import { systemClock } from '../../../pkg/host/clock.ts';
import { hostAt } from '../../../pkg/host/host.ts';
import type { Collector } from '../../../pkg/model/collector.ts';
import type { Resource } from '../../../pkg/model/resource.ts';
import { observe } from '../../../pkg/reconcile/observe.ts';
import { kubeletBlockLayout } from '../../../pkg/source/kubernetes/block-layout.ts';
import { scratch } from '../scratch.ts';

const UID = '09c23102-e455-83dc-bafe-1e302d93a753';
const removal = { signal: new AbortController().signal, isShared: () => false };
const listOf = async <R extends Resource>(one: Collector<R>) => (await observe([one], systemClock)).of(one);

/** A text that begins with `>` makes a symlink. */
function layOut(name: string, files: Record<string, string>): string {
  for (const [below, text] of Object.entries(files)) {
    const path = join(scratch, name, below);
    mkdirSync(dirname(path), { recursive: true });
    if (text.startsWith('>')) symlinkSync(text.slice(1), path);
    else writeFileSync(path, text);
  }
  return join(scratch, name);
}

describe("a pod's directory", () => {
  const [copy, revision] = ['volumes/kubernetes.io~configmap/c', '..2026_01_02_03_04_05.678'];
  const OWN = {
    'etc-hosts': 'x',
    'containers/main/0a1b2c3d': 'x',
    'plugins/kubernetes.io~empty-dir/tmp/ready': '',
    [`${copy}/${revision}/sub/key`]: 'x',
    [`${copy}/..data`]: `>${revision}`,
    [`${copy}/sub`]: '>..data/sub',
    'volume-subpaths/c/main/0': '',
  };

  test("has only the kubelet's files for its own", () => {
    const others = {
      notes: 'x',
      'containers/main/notes': 'x',
      'volumes/kubernetes.io~empty-dir/tmp/empty': '',
      [`volumes/kubernetes.io~empty-dir/tmp/${revision}/key`]: 'x',
      [`${copy}/mine`]: 'x',
      [`${copy}/link`]: '>/etc',
      'volume-subpaths/c/main/1': 'x',
    };
    const contents = contentsOf(layOut('sorted', { ...OWN, ...others }), () => false);
    expect([contents.own.toSorted(), contents.others.toSorted()]).toEqual(
      [OWN, others].map((all) => Object.keys(all).sort()),
    );
  });

  test('rule 7: is not read below a mount', () => {
    const contents = contentsOf(layOut('mounted', { 'volumes/a/b/file': 'x' }), (below) => below === 'volumes/a');
    expect(contents).toEqual({ own: [], others: [], hasMount: true });
  });

  test('rule 7: keeps a file that came after it was read, and goes without it', async () => {
    const [first, second] = ['late', 'whole'].map((name) => layOut(`${name}/pods/${UID}`, OWN));
    const remove = async (root: string, meanwhile = {}) => {
      const directories = podDirectoryCollector(hostAt(''), () => join(scratch, root));
      const [directory] = await listOf(directories);
      const files = directory.contents().own;
      layOut(`${root}/pods/${UID}`, meanwhile);
      return directories.remove([{ ...directory, files }], removal)[0];
    };
    await expect(remove('late', { 'volumes/data': 'precious' })).rejects.toThrow('volumes/data');
    await remove('whole');
    expect([readFileSync(join(first, 'volumes/data'), 'utf8'), existsSync(second)]).toEqual(['precious', false]);
  });
});

describe('what a reboot leaves of a raw block volume', () => {
  const base = 'plugins/kubernetes.io/csi/volumeDevices';
  const left = (name: string, published: string) => {
    const root = layOut(name, {
      [`${base}/disk/data/vol_data.json`]: '{"driverName":"d","volumeHandle":"v"}',
      [`${base}/disk/dev/${UID}`]: '',
      [`${base}/publish/disk/${UID}`]: published,
      [`pods/${UID}/volumeDevices/kubernetes.io~csi/disk`]: '>/nowhere',
    });
    return {
      root,
      volumes: csiCollector(
        hostAt(''),
        (tree) => kubeletBlockLayout(root, tree),
        () => [],
      ),
    };
  };

  test("goes, and the pod's part leaves the shared record", async () => {
    const { root, volumes } = left('block', '');
    const [map, staging] = await listOf(volumes);
    expect([map, staging]).toMatchObject([
      { holder: UID, volume: { name: 'd/v' } },
      { step: 'unstage', isUnstaged: true },
    ]);
    await volumes.remove([map], removal)[0];
    expect(await listOf(volumes)).toMatchObject([{ id: staging.id, volume: { name: 'd/v' } }]);
    await volumes.remove([staging], removal)[0];
    expect([await listOf(volumes), readdirSync(join(root, base))]).toEqual([[], ['publish']]);
  });

  test('rule 7: stays where data was written in place of the device', async () => {
    const { volumes } = left('written', 'precious');
    const [map] = await listOf(volumes);
    await expect(volumes.remove([map], removal)[0]).rejects.toThrow('has data in it');
    expect(readFileSync(map.id, 'utf8')).toBe('precious');
  });
});

test('systemd is told to stop a slice only while no process is in it', async () => {
  const root = layOut('systemd', { 'run/systemd/system/unit': '', 'pod.slice/c.scope/cgroup.procs': '7\n' });
  mkdirSync(join(root, 'empty.slice'));
  const commands: string[] = [];
  const run = async (program: string, args: readonly string[]) => String(commands.push([program, ...args].join(' ')));
  const slices = ['pod.slice', 'empty.slice'].map((slice) => ({ kind: 'cgroup', id: `/${slice}`, slice }) as never);
  const [busy, empty] = cgroupCollector({ ...hostAt(root), run }, () => []).remove(slices, removal);
  await expect(busy).rejects.toThrow('has a process in it');
  await empty;
  expect([commands, existsSync(join(root, 'empty.slice'))]).toEqual([['systemctl stop -- empty.slice'], false]);
});

test("the records of flannel and Multus are their sandbox's, whole or cut", async () => {
  const [a, b] = ['a', 'b'].map((digit) => digit.repeat(64));
  const root = layOut('meta', {
    [`var/lib/cni/flannel/${a}`]: '{"name":"cbr0","type":"bridge"}',
    'var/lib/cni/flannel/notes': '',
    [`var/lib/cni/multus/${b}`]: '[{"Conf":{"na',
    [`var/lib/cni/multus/results/macvlan-${b}-net1`]: '{"kind":"cniCacheV1","conta',
  });
  expect((await listOf(cniCacheCollector(hostAt(root)))).map(({ holder, network }) => [holder, network])).toEqual([
    [b, 'macvlan'],
    [a, 'cbr0'],
    [b, ''],
  ]);
});
