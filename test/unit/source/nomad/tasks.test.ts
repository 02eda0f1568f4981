import { expect, test } from '@jest/globals';
import type { Process } from '../../../../pkg/model/kinds/runtime.ts';
import { attributeTasks } from '../../../../pkg/source/nomad/tasks.ts';
import { orphan, running, timeUntilGone } from '../../given.ts';
import { ID, log, OTHER } from './given.ts';

test('rule 8: a task is found by its FIFOs, cgroup, root or descent, and never by where it stands', () => {
  const random = '/nomad/8f0339c8-ec94-a592-5e32-1a42950737eb';
  const fifo = (dir: string) => `${dir}/${ID}/alloc/logs/.web.stdout.fifo (deleted)`;
  const all = Object.entries({
    writer: { outputs: [fifo('/data/alloc')], cgroups: [random] },
    child: { parent: 100 },
    daemon: { cgroups: [random] },
    chrooted: { root: `/alloc/${ID}/web` },
    scoped: { cgroups: [`/nomad.slice/share.slice/${ID}.web.scope`] },
    remembered: { cgroups: [`/nomad/${OTHER}`] },
    otherClients: { outputs: [fifo('/srv/alloc')] },
    appendsToItsLog: { outputs: [log(ID)] },
    namedAfterIt: { cgroups: [`/nomad/${ID}`] },
  }).map(
    ([detail, facts], i) =>
      ({ detail, pid: 100 + i, parent: 1, cgroups: [], outputs: [], ...facts }) as unknown as Process,
  );

  const { processes } = attributeTasks(all, [], ['/data/alloc'], new Map([[OTHER, { id: ID, task: 'web' }]]));
  expect([...processes.keys()]).toEqual([ID]);
  expect(processes.get(ID)!.map(({ detail, follower }) => `${detail}${follower ? ', follower' : ''}`)).toEqual([
    'writer of task web',
    'child of task web, follower',
    'daemon of task web',
    'chrooted of task web',
    'scoped of task web',
    'remembered of task web',
  ]);
});

test("a plain process is stopped before its helpers go, and its random cgroup goes as its owner's", async () => {
  const { world, first } = await running([{ exec: true }]);
  orphan(world, first);
  await timeUntilGone(world, first);
  expect(world.disk.audit.map(({ step, owner, resources }) => [step, owner.id, resources[0].signal])).toEqual([
    ['stop', first.id, 'SIGINT'],
    ['helper', first.id, undefined],
    ['cgroup', first.id, undefined],
  ]);
});
