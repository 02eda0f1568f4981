import { randomUUID } from 'node:crypto';
import { expect } from '@jest/globals';
import { scan, sweep } from '../../lab/allocgc.ts';
import { cgroups, processesRunning } from '../../lab/inventory.ts';
import { scriptJob } from '../../lab/jobs.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario('an executor with no task, and tasks with no executor, are ended', async (lab) => {
  const { host, nomad } = await lab.node();
  const jobs = {
    taskless: await nomad.run(scriptJob('taskless', 'raw_exec', 'exec sleep 1001')),
    // Its main process ends at the first signal, and leaves only the ledger to say whose the daemon is.
    raw: await nomad.run(
      scriptJob('raw', 'raw_exec', '(trap "" TERM; setsid sleep 2001 >/dev/null 2>&1 &); exec sleep 2002'),
    ),
    // With its output redirected, only its root says whose it is.
    chrooted: await nomad.run(scriptJob('chrooted', 'exec', 'exec sleep 3001 >/dev/null 2>&1')),
  };
  await nomad.orphan(jobs);
  const pidOf = async (pattern: string) => (await host.run(['pgrep', '--full', pattern])).trim();
  const doomed = ['^sleep 1001', `executor .*${jobs.raw}`, `executor .*${jobs.chrooted}`];
  await host.run(['kill', '-KILL', ...(await Promise.all(doomed.map(pidOf)))]);
  const processes = () => processesRunning(host, '^sleep [0-9]00|nomad (logmon|executor)');
  expect((await processes()).filter((line) => !line.includes('logmon'))).toEqual([
    expect.stringContaining(jobs.taskless),
    'sleep 2001',
    'sleep 2002',
    'sleep 3001',
  ]);

  expect((await sweep(host)).status).toBe(0);
  expect([await processes(), await cgroups(host)]).toEqual([[], []]);
});

scenario('empty task cgroups go, v1 and v2, and shared or inhabited ones stay', async (lab) => {
  const { host, nomad } = await lab.node();
  const [random, inhabited, v1, v2, oldV2, running] = Array.from({ length: 6 }, () => randomUUID());
  const unified = (await host.run(['findmnt', '-nfo', 'TARGET', '-t', 'cgroup2'])).trim();
  const paths = {
    empty: [
      `/sys/fs/cgroup/freezer/nomad/${random}`,
      `/sys/fs/cgroup/memory/nomad/${random}`,
      `/sys/fs/cgroup/freezer/nomad/${v1}.web`,
      `${unified}/nomad.slice/share.slice/${v2}.web.scope/child`,
      `${unified}/nomad.slice/${oldV2}.web.scope`,
    ],
    inhabited: `/sys/fs/cgroup/freezer/nomad/${inhabited}`,
    running: `${unified}/nomad.slice/reserve.slice/${running}.web.scope`,
  };
  await host.run(['mkdir', '-p', ...Object.values(paths).flat(), `/sys/fs/cgroup/memory/nomad/${inhabited}`]);
  for (const name of ['inhabited', 'running'] as const) {
    // A process joins by itself: outside the host, its PID would name some process of the machine's.
    await host.start(name, ['sh', '-c', 'echo 0 >"$0/cgroup.procs"; exec sleep 300', paths[name]]);
  }

  await until('both have joined', async () => (await processesRunning(host, '^sleep 300')).length === 2);
  const swept = await sweep(host);
  expect(swept.states).toEqual({
    [`cgroup-${random}`]: 'Collected Unused',
    ...Object.fromEntries([v1, v2, oldV2].map((id) => [id, 'Collected Forgotten'])),
    [running]: 'Reported Unproven',
  });
  expect(await cgroups(host)).toEqual(
    [paths.inhabited, `/sys/fs/cgroup/memory/nomad/${inhabited}`, paths.running].sort(),
  );
  expect(host.exists(`${unified}/nomad.slice/share.slice`)).toBe(true);

  host.write(`${nomad.dataDir}/alloc/${running}/proof`, '');
  expect((await scan(host)).of(running).resources.map(({ detail }) => detail)).toContain('sleep of task web');
  expect((await sweep(host, [running])).status).toBe(0);
  expect(await processesRunning(host, '^sleep 300')).toEqual(['sleep 300']);
  expect(host.exists(paths.running)).toBe(false);
});
