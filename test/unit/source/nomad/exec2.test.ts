import { expect, test } from '@jest/globals';
import type { Mount } from '../../../../pkg/model/kinds/storage.ts';
import { ownedMounts, provesClient } from '../../../../pkg/source/nomad/files.ts';
import { namedCgroup } from '../../../../pkg/source/nomad/tasks.ts';
import { orphan, running, timeUntilGone } from '../../given.ts';
import { ID } from './given.ts';

test('an exec2 task gets the stop signal itself, and is not killed', async () => {
  const { world, first } = await running([{ exec: true, exec2: true }]);
  const { pid } = first.tasks[0].container!;
  orphan(world, first);
  await timeUntilGone(world, first);
  const signals = world.disk.audit.filter(({ step }) => step === 'stop').flatMap(({ resources }) => resources);
  expect(signals.map(({ id, signal }) => [parseInt(id), signal])).toEqual([[pid, 'SIGINT']]);
});

test('rule 2: a mount in alloc_mounts names its allocation, and does not show whose client that is', () => {
  const ids = [`/m/${ID}-web`, `/m/${ID}-web/alloc`, `/a/${ID}/web/secrets`, `/m/${ID}`, `/more/${ID}-web`];
  const mounts = ids.map((id): Mount => ({ kind: 'mount', step: 'mount', id, detail: '', type: 'ext4' }));
  const owned = ownedMounts(mounts, { allocDirs: ['/a'], mountsDirs: ['/m'] });
  expect(owned.map(([id, mount]) => [id, mount.id, provesClient(mount)])).toEqual([
    [ID, ids[0], false],
    [ID, ids[1], false],
    [ID, ids[2], true],
  ]);
});

test.each([
  `/nomad/${ID}.web`,
  `/nomad/reserve/${ID}.web`,
  `/nomad/reserved/${ID}-web`,
  `/nomad.slice/${ID}.web.scope`,
  `/nomad.slice/reserve.slice/${ID}.web.scope/child`,
])('the cgroup %s names its task', (path) => {
  expect(namedCgroup(path)).toEqual({ id: ID, task: 'web' });
});
