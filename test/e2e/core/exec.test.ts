import { expect } from '@jest/globals';
import { Agent, audit, scan, sweep } from '../../lab/allocgc.ts';
import { cgroups, kindsLeft, mountsNaming, processesRunning } from '../../lab/inventory.ts';
import { scriptJob } from '../../lab/jobs.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario(
  'exec and raw_exec tasks go in order after lost state, and a bystander and a clean stop are left alone',
  async (lab) => {
    const { host, nomad } = await lab.node();
    const script = (n: number) => `(setsid sleep ${n}1 </dev/null >/dev/null 2>&1 &); sleep ${n}2 & wait`;
    const chrooted = await nomad.run(scriptJob('chrooted', 'exec', script(100), { Networks: [{ Mode: 'bridge' }] }));
    const raw = await nomad.run(scriptJob('raw', 'raw_exec', script(200)));
    const stopped = await nomad.run(scriptJob('stopped', 'exec', script(300)));
    await nomad.stopJob('stopped');
    await until('the stop has settled', async () =>
      (await scan(host)).stderr.endsWith('nomad: no leaks; left alone: 2 wanted\n'),
    );
    expect(await mountsNaming(host, stopped)).toHaveLength(3);

    await (await Agent.start(host)).daemon.stop('TERM');
    await nomad.orphan({ chrooted, raw });
    await host.start('bystander', ['env', '--chdir', `${nomad.dataDir}/alloc/${raw}/main/local`, 'sleep', '4001']);
    expect(await processesRunning(host, '^sleep [0-9]00')).toEqual([
      'sleep 1001',
      'sleep 1002',
      'sleep 2001',
      'sleep 2002',
      'sleep 4001',
    ]);
    expect((await cgroups(host)).length).toBeGreaterThan(1);

    expect((await sweep(host)).status).toBe(0);
    expect(await processesRunning(host, '^sleep [0-9]00|nomad (logmon|executor)')).toEqual(['sleep 4001']);
    expect(await cgroups(host)).toEqual([]);
    const stepsOf = (id: string) => [
      ...new Set(audit(host).flatMap(({ owner, step }) => (owner.id === id ? step : []))),
    ];
    // The executor of 1.11.3 removes an exec task's cgroups itself when it is told to end.
    const last = nomad.version === '1.11.3' ? [] : ['cgroup'];
    expect(stepsOf(chrooted)).toEqual(['stop', 'helper', 'rules', 'netns', 'cni-cache', 'lease', 'mount', ...last]);
    expect(stepsOf(raw)).toEqual(['stop', 'helper', 'mount', 'cgroup']);
    for (const id of [chrooted, raw]) {
      expect([await kindsLeft(host, id), await mountsNaming(host, id)]).toEqual([[], []]);
      expect((await scan(host)).of(id).message).toContain('`allocgc sweep --collect directory`');
    }

    // The chroot's files are hard links to the image's.
    expect((await sweep(host, ['--collect', 'directory'])).status).toBe(0);
    expect(host.exists(`${nomad.dataDir}/alloc/${chrooted}`)).toBe(false);
    expect(await host.run([host.file('image/bin/echo'), 'intact'])).toBe('intact\n');
  },
);
