import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { audit, scan, sweep } from '../../lab/allocgc.ts';
import { Plugin, published, withVolume } from '../../lab/csi.ts';
import { cgroups, kindsLeft, mountsNaming, processesRunning } from '../../lab/inventory.ts';
import { programJob } from '../../lab/jobs.ts';
import { javaChroot, LaidOutNomad, layOutExec2 } from '../../lab/layouts.ts';
import { Nomad } from '../../lab/nomad.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

const SLEEPER = 'class Sleeper { public static void main(String[] a) throws Exception { Thread.sleep(9999999); } }';

scenario(
  'java and qemu tasks go with their cgroups, as does a task with a reserved core, and their neighbours stay',
  async (lab) => {
    const host = await lab.host();
    const classes = host.file('classes');
    await host.run(['javac', host.write(`${classes}/Sleeper.java`, SLEEPER)]);
    const chroot = await javaChroot(host);
    const client = { options: { 'driver.denylist': '' }, chroot_env: { ...chroot, [classes]: '/classes' } };
    const plugins = [{ qemu: { config: [{ image_paths: [host.dir] }] } }];
    const nomad = await new Nomad(host, { client, plugins }).start();
    const runBoth = async (name: string) => {
      const image_path = host.write(host.file(`${name}.img`), '\0'.repeat(4096));
      const java = { class: 'Sleeper', class_path: '/classes', jvm_options: ['-Xmx16m', '-Xint'], args: [name] };
      // With -S the machine stays paused, and takes no CPU.
      const qemu = { image_path, graceful_shutdown: false, args: ['-S', '-nic', 'none'] };
      return {
        [`java-${name}`]: await nomad.run(programJob(`java-${name}`, 'java', java, { CPU: 500 })),
        [`qemu-${name}`]: await nomad.run(programJob(`qemu-${name}`, 'qemu', qemu, { CPU: 500 })),
      };
    };
    const programs = async () =>
      (await processesRunning(host, '^[^ ]*/(java|qemu-system-x86_64) .*(leak|live)')).map(
        (line) => `${/java|qemu/.exec(line)} ${/leak|live/.exec(line)}`,
      );

    const leaks = await runBoth('leak');
    const sleep = { command: '/bin/sleep', args: ['1001'] };
    const pinned = await nomad.run(programJob('pinned', 'raw_exec', sleep, { Cores: 1 }));
    await nomad.orphan({ ...leaks, pinned });
    // An executor that is told to end removes some cgroups itself.
    await host.run(['pkill', '-KILL', '--full', `executor .*${pinned}`]);
    expect(await cgroups(host)).toContain(`/sys/fs/cgroup/cpuset/nomad/reserve/${pinned}.main`);
    expect((await sweep(host, [pinned])).status).toBe(0);
    expect((await cgroups(host)).join() + (await processesRunning(host, 'sleep 1001')).join()).not.toMatch(
      new RegExp(`${pinned}|sleep`),
    );

    // While that cgroup had a core that the client did not know of, no allocation could start.
    const live = await runBoth('live');
    expect((await programs()).sort()).toEqual(['java leak', 'java live', 'qemu leak', 'qemu live']);
    expect((await sweep(host)).status).toBe(0);
    expect((await programs()).sort()).toEqual(['java live', 'qemu live']);
    const left = (await cgroups(host)).join();
    for (const id of Object.values(leaks)) {
      expect([await kindsLeft(host, id), await mountsNaming(host, id), left.includes(id)]).toEqual([[], [], false]);
    }
    for (const id of Object.values(live)) expect(left).toContain(id);
  },
);

scenario('an exec2 task gets its stop signal and goes with its mounts; emptied CSI directories go', async (lab) => {
  const host = await lab.host();
  const [stateDir, mountsDir] = [host.file('nomad/client'), host.file('mounts')];
  const args = ['-data-dir', host.file('data'), '-state-dir', stateDir, '-alloc-mounts-dir', mountsDir];
  const nomad = await LaidOutNomad.on(host, args, stateDir);

  const plugin = await Plugin.start(nomad);
  for (const volume of ['old', 'live']) await plugin.addVolume(volume);
  const stopped = await nomad.runWeb('old', 8080, withVolume('old'));
  const live = await nomad.runWeb('live', 8081, withVolume('live'));
  await nomad.stopJob('old');
  await until('its volume is released', async () => (await plugin.mounts()).length === 2);
  const emptied = () => host.run(['find', plugin.root, '-type', 'd', '-empty', '-not', '-path', '*/live/*']);
  await until('the stop has settled', async () => !(await scan(host)).stderr.includes('stopping'));
  expect((await emptied()).trim().split('\n').sort()).toEqual([
    `${plugin.root}/per-alloc/${stopped}/old`,
    plugin.root + plugin.staged('old'),
  ]);
  const healthy = await scan(host);
  expect([healthy.status, healthy.states[stopped]]).toEqual([0, 'Reported Terminated']);

  const id = randomUUID();
  const dirs = { allocDir: host.file('data/alloc'), mountsDir };
  await layOutExec2(host, dirs, id, 1001);
  // The neighbour's mount namespace has a copy of the leak's mounts.
  await layOutExec2(host, dirs, live, 1002);
  expect(await mountsNaming(host, `${mountsDir}/${id}`)).toHaveLength(3);

  const swept = await sweep(host, ['--collect', 'default,directory', id]);
  expect([swept.status, swept.of(id).phase]).toEqual([0, 'Collected']);
  expect(readFileSync(host.file('signal-1001'), 'utf8')).toBe('TERM\n');
  expect(audit(host).filter(({ resources }) => resources.some(({ signal }) => signal === 'SIGKILL'))).toEqual([]);
  expect(await processesRunning(host, '^sleep 100')).toEqual(['sleep 1002']);
  expect([await mountsNaming(host, id), (await cgroups(host)).join().includes(id)]).toEqual([[], false]);
  expect([`${mountsDir}/${id}-app`, `${dirs.allocDir}/${id}`].filter((path) => host.exists(path))).toEqual([]);
  expect(await mountsNaming(host, `${mountsDir}/${live}`)).toHaveLength(3);

  expect((await sweep(host)).status).toBe(0);
  expect([await emptied(), await plugin.mounts()]).toEqual(['', [published(live, 'live'), plugin.staged('live')]]);
});
