import { describe, expect, test } from '@jest/globals';
import { volumeUse } from '../../../../pkg/model/use.ts';
import {
  A,
  C,
  DEAD_KUBELET,
  type Given,
  judge,
  listed,
  mount,
  process,
  published,
  record,
  ROOT,
  S,
  STAGED,
  staging,
  STAGING,
  VOLUME,
} from './given.ts';

describe('rule 3: a staged volume', () => {
  const subPath = (uid: string, root = ROOT) => mount(`${root}/pods/${uid}/volume-subpaths/v/main/0`, '8:16', '/part');
  const staged = (...mounts: object[]) => ({
    kubelet: DEAD_KUBELET,
    volumes: [staging()],
    mounts: [mount(STAGING), ...mounts],
  });
  const wanted = { records: [record(A, 'Running')], containers: [listed(A, S, 'ready'), listed(A, C, 'running')] };
  const claim = { volumes: [{ persistentVolumeClaim: {} }] };
  const stopped = [listed(A, S, 'stopped')];

  test.each<[string, Given]>([
    ['uses it through a subPath', { ...staged(subPath(A)), ...wanted }],
    [
      'has it under another path of the root',
      { ...staged(mount(`/srv/pods/${A}/volumes/kubernetes.io~csi/v/mount`)), ...wanted },
    ],
    [
      'has it only inside its container',
      { ...staged(), ...wanted, binders: { [STAGING]: [process(9, { container: C })] } },
    ],
    [
      'waits for a volume after a reboot',
      { ...staged(), containers: stopped, records: [record(A, 'Running', undefined, claim)] },
    ],
    [
      'has its inline volume, and waits for its claim',
      {
        ...staged(),
        volumes: [staging(), published(A, { volume: { ...VOLUME, name: 'inline' } })],
        records: [record(A, 'Pending', undefined, { volumes: [...claim.volumes, { csi: {} }] })],
      },
    ],
  ])('is no leak while a pod %s', async (_, given) => {
    expect((await judge(given)).leaks).toEqual([]);
  });

  test.each<[string, Given]>([
    ['a mirror of the root repeats it', staged(mount(`/mirror${STAGING}`))],
    ['another device is mounted', staged(mount('/mnt', '8:32'))],
    [
      'its file system is mounted, above it and beside it',
      { ...staged(), mounts: [mount(STAGING, '8:1', '/v'), mount('/', '8:1'), mount('/mnt', '8:1', '/v2')] },
    ],
    [
      'a running pod has a claim that is not CSI',
      { ...staged(), ...wanted, records: [record(A, 'Running', undefined, claim)] },
    ],
    ['a pod with a claim has ended', { ...staged(), records: [record(A, 'Succeeded', undefined, claim)] }],
  ])('is free although %s', async (_, given) => {
    const { leaks, claims } = await judge(given);
    expect([leaks, claims.flatMap(({ uses }) => uses)]).toEqual([[STAGED], []]);
  });

  test("is vetoed by any other mount or process, and by a leak's subPath until that has gone", async () => {
    const mounts = [mount('/backup'), subPath(A), subPath(A, '/mirror')];
    const { claims, of } = await judge({ ...staged(...mounts), binders: { [STAGING]: [process(9)] } });
    expect(claims.map(({ by, uses }) => [by, ...uses])).toEqual([
      ['the mount at /backup', volumeUse(VOLUME.name)],
      ['process 9 (app)', volumeUse(VOLUME.name)],
    ]);
    expect([of(A).resources[0].uses, of(STAGED).resources[0].vetoedBy?.[0]]).toEqual([
      [volumeUse(VOLUME.name)],
      volumeUse(VOLUME.name),
    ]);
  });
});
