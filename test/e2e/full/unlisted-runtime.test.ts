import { join } from 'node:path';
import { expect } from '@jest/globals';
import { Agent, audit, EAGER, sweep } from '../../lab/allocgc.ts';
import { Plugin, published, withVolume } from '../../lab/csi.ts';
import { startDocker } from '../../lab/docker.ts';
import { inventory, processesRunning } from '../../lab/inventory.ts';
import { dockerTask, scriptJob, seconds, serve, type Spec } from '../../lab/jobs.ts';
import { PROJECT } from '../../lab/lab-host.ts';
import { Nomad } from '../../lab/nomad.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

const DIRECTORIES = ['--collect', 'default,directory'];

function jobWithVolume(name: string, task: Spec): Spec {
  const { group, task: mounts } = withVolume(name);
  return scriptJob(name, '', '', { ...group, Tasks: [dockerTask('main', '', { ...mounts, ...task })] });
}

scenario(
  "a plugin driver's task keeps its volume, logmon and directory, whether or not it can be seen",
  async (lab) => {
    const host = await lab.host();
    await startDocker(host);
    const nomad = new Nomad(host, { plugins: [{ lab: { config: [{}] } }] });
    host.write(
      `${nomad.dataDir}/plugins/lab`,
      `#!/bin/sh\nexec node ${join(PROJECT, 'test/lab/driver-plugin.js')}\n`,
      0o755,
    );
    await nomad.start();
    const plugin = await Plugin.start(nomad, { driver: 'docker' });
    const ids: Record<string, string> = {};
    for (const [name, Env] of Object.entries({
      contained: { SCRIPT: 'exec sleep 11111', CONTAINED: 'yes' },
      hidden: { SCRIPT: 'exec sleep 22222' },
    })) {
      await plugin.addVolume(name);
      ids[name] = await nomad.run(jobWithVolume(name, { Driver: 'lab', Config: { note: name }, Env }));
    }
    const agent = await Agent.start(host, [...EAGER, ...DIRECTORIES]);
    await nomad.orphan(ids);
    const whole = async () => [await plugin.mounts(), (await inventory(host, ids.hidden)).processes];
    const before = await whole();
    expect(before).toEqual([expect.arrayContaining([published(ids.hidden, 'hidden')]), [expect.any(String)]]);

    const holdOf = async (id: string) =>
      (await agent.sees(id, 'Held Forgotten')).conditions.find(({ type }) => type === 'Held')!.reason;
    await until('it is seen to run', async () => (await holdOf(ids.contained)) === 'StillRunning');
    await until('it is not seen', async () => (await holdOf(ids.hidden)) === 'RuntimeUnseen');
    expect((await agent.leaks()).of(ids.contained).message).toMatch(/process \d+ \(sleep\) has its directory mounted/);
    expect((await sweep(host, [...DIRECTORIES, ids.contained])).status).toBe(2);

    // Without a ledger, only the node's list of drivers tells that this one may run.
    const fresh = await sweep(host, [...DIRECTORIES, '--state-dir', host.file('empty')]);
    expect([fresh.status, fresh.of(ids.hidden).message]).toEqual([
      2,
      expect.stringContaining("this node's driver lab"),
    ]);
    expect([await whole(), plugin.releases(), audit(host)]).toEqual([before, [], []]);
    expect(await processesRunning(host, '^sleep (11111|22222)')).toHaveLength(2);

    await host.run(['kill', (await host.run(['pgrep', '--full', '^sleep 22222'])).trim()]);
    expect((await sweep(host, [...DIRECTORIES, ids.hidden])).status).toBe(0);
    expect(await plugin.mounts()).toEqual([published(ids.contained, 'contained'), plugin.staged('contained')]);
    expect(host.exists(`${nomad.dataDir}/alloc/${ids.hidden}`)).toBe(false);
  },
);

scenario(
  'an exec task outside the alloc_dir that allocgc was given keeps its volume until it has ended',
  async (lab) => {
    const host = await lab.host();
    await startDocker(host);
    const nomad = await new Nomad(host, { client: { alloc_dir: host.file('moved') } }).start();
    const plugin = await Plugin.start(nomad, { driver: 'docker' });
    await plugin.addVolume('db');
    const Config = { command: '/bin/sleep', args: ['33333'] };
    const id = await nomad.run(jobWithVolume('db', { Driver: 'exec', Config, Resources: { CPU: 20, MemoryMB: 32 } }));
    await nomad.orphan({ db: id });
    const mounts = [published(id, 'db'), plugin.staged('db')];
    expect(await plugin.mounts()).toEqual(mounts);

    const held = await sweep(host, ['--nomad-alloc-dir', nomad.dataDir, id]);
    expect([held.status, held.of(id).message]).toEqual([
      2,
      expect.stringContaining(`its task under ${host.file('moved')}`),
    ]);
    expect([await plugin.mounts(), await processesRunning(host, 'sleep 33333')]).toEqual([
      mounts,
      ['/bin/sleep 33333'],
    ]);

    expect((await sweep(host, [id])).status).toBe(0);
    expect([await plugin.mounts(), await processesRunning(host, 'sleep 33333')]).toEqual([[], []]);
  },
);

scenario("a raw_exec task's process that outlives its executor is a finding that names it", async (lab) => {
  // Nomad 1.11 ends such a process itself.
  const { host, nomad } = await lab.node({ version: '1.6.3' });
  const script = serve(8080)
    .replaceAll('/www', '$NOMAD_TASK_DIR')
    .replace(/trap.*httpd(.*) & .*/, 'exec busybox httpd$1');
  const RestartPolicy = { Attempts: 100, Delay: seconds(5), Interval: seconds(3600), Mode: 'delay' };
  const id = await nomad.run(scriptJob('web', 'raw_exec', script, { RestartPolicy }));
  await until('it answers', async () => (await host.answer(8080)) === id);
  const agent = await Agent.start(host);
  expect((await agent.leaks()).states).toEqual({});

  const pidOf = async (pattern: string) => (await host.run(['pgrep', '--oldest', '--full', pattern])).trim();
  const stray = await pidOf('^busybox httpd');
  await host.run(['kill', '-KILL', await pidOf('nomad executor')]);
  expect((await agent.sees(id, 'Reported StrayProcess')).message).toContain(`process ${stray} (busybox) of task main`);
  await agent.passes(8);
  expect([await pidOf('^busybox httpd'), audit(host)]).toEqual([stray, []]);

  await host.run(['kill', stray]);
  await until('it has restarted', async () => (await pidOf('^busybox httpd')) !== stray && host.answer(8080));
  await until('the finding has ended', async () => Object.keys((await agent.leaks()).states).length === 0);
});
