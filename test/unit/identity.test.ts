import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import type { Process } from '../../pkg/collector/process/process.ts';
import { readProcess, signalProcess } from '../../pkg/host/processes.ts';
import { DEFAULT_KINDS } from '../../pkg/model/resource.ts';
import { planSweep, sweep } from '../../pkg/reconcile/sweep.ts';
import { helperOf } from '../../pkg/source/nomad/helpers.ts';
import { nomadSource } from '../../pkg/source/nomad/source.ts';
import { attributeTasks } from '../../pkg/source/nomad/tasks.ts';
import { Program } from '../sim/program.ts';
import { readersOf } from '../sim/readers.ts';
import { orphan, running } from './given.ts';

test('rule 8: a signal reaches a PID only while its start time and executable are the same', async () => {
  const child = spawn('sleep', ['30']);
  await once(child, 'spawn');
  const identity = readProcess(child.pid!)!;
  const exit = once(child, 'exit');
  signalProcess({ ...identity, started: identity.started - 1 }, 'SIGKILL');
  signalProcess({ ...identity, executable: '/usr/bin/nomad' }, 'SIGKILL');
  await sleep(100);
  signalProcess(identity, 'SIGINT');
  expect(await exit).toEqual([null, 'SIGINT']);
});

const [ID, OTHER] = ['04b54077-d61f-1250-f607-5f506d9e58ab', '16f9ac1a-194c-cf35-68bf-103307b9f1e9'];
const log = (id: string) => `/data/alloc/${id}/alloc/logs/web.stdout.0`;

test.each<[string, string[], string[], string | undefined]>([
  ['/usr/bin/nomad', ['logmon'], [log(ID)], ID],
  ['/opt/nomad-1.6', ['docker_logger'], [`/data/alloc/${ID}/alloc/logs/.web.stderr.fifo (deleted)`], ID],
  ['/usr/bin/tail', ['logmon'], [log(ID)], undefined],
  ['/usr/bin/nomad', ['alloc', 'logs'], [log(ID)], undefined],
  ['/usr/bin/nomad', ['logmon'], [], undefined],
  ['/usr/bin/nomad', ['logmon'], [log(ID), log(OTHER)], undefined],
])('rule 8: %s %j with the descriptors %j is a helper of %s', (executable, args, descriptors, owner) => {
  expect(helperOf({ executable, inspected: { args, descriptors, serving: false } } as unknown as Process)?.id).toBe(
    owner,
  );
});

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

  const { processes } = attributeTasks(all, [], '/data/alloc', new Map([[OTHER, { id: ID, task: 'web' }]]));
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

test('rule 8: the start of an ID approves nothing', async () => {
  const { world, first } = await running();
  const options = { ...world.settings, named: new Set([first.id.slice(0, 8)]) };
  await expect(planSweep(new Program(world).machine, options)).rejects.toThrow(`Did you mean ${first.id}?`);
});

test("rule 8: allocgc's own allocation is never touched", async () => {
  const { world, first } = await running();
  world.stopAgent();
  orphan(world, first);
  const program = new Program(world);
  const source = nomadSource(
    readersOf(world, program),
    { get: async (path) => world.servers.reply(path) },
    { ownId: first.id },
  );
  const options = { graceMs: 0, collect: new Set(DEFAULT_KINDS), named: new Set([first.id]) };
  const { passResult } = await world.finish(sweep({ ...program.machine, sources: [source] }, options));
  expect([passResult.answers[0].judged[0].verdict.reason, world.oracle.changes]).toEqual(['OwnOwner', 0]);
});
