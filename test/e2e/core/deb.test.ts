import { appendFileSync, readFileSync, statSync } from 'node:fs';
import { expect } from '@jest/globals';
import { attach } from '../../lab/cni.ts';
import { startDocker } from '../../lab/docker.ts';
import { kindsLeft } from '../../lab/inventory.ts';
import { Nomad } from '../../lab/nomad.ts';
import { hideNode, ownSystemFolders, packaged } from '../../lab/packages.ts';
import { scenario } from '../../lab/scenario.ts';
import { completed, SHELLS } from '../../lab/shells.ts';
import { until } from '../../lab/wait.ts';

scenario(
  'on a host without Node, the .deb says who holds a dead port, and the command that it gives brings the port back',
  async (lab) => {
    const [host, deb] = [await lab.host(), await packaged('.deb')];
    await ownSystemFolders(host);
    await hideNode(host);
    await startDocker(host);
    const nomad = await new Nomad(host).start();
    const old = await nomad.runWeb('web', 8080);
    await nomad.failRestore(old);
    const replacement = await nomad.awaitAllocation('web', 'running', old);
    await until('it serves', async () => (await nomad.allocation(replacement)).TaskStates?.httpd.State === 'running');
    expect(await kindsLeft(host, old)).toContain('rules');
    expect(await host.answer(8080)).toBeUndefined();

    await host.run(['dpkg', '--install', deb]);
    expect(await host.attempt(['systemd-analyze', 'verify', 'allocgc.service'])).toEqual({
      status: 0,
      stdout: '',
      stderr: '',
    });
    expect(statSync(host.at('/etc/allocgc/agent.env')).mode & 0o777).toBe(0o600);
    appendFileSync(host.at('/etc/allocgc/agent.env'), `export NOMAD_ADDR="${host.env.NOMAD_ADDR}"\r\n`);
    // As under sudo or systemd.
    const bare = { env: { NOMAD_ADDR: undefined, ALLOCGC_STATE_DIR: undefined } };
    const explained = await host.run(['allocgc', 'explain', '--port', '8080'], bare);
    expect(explained.split('\n')[0]).toBe(
      `Port 8080 is held by ${old.slice(0, 8)} (default/web.web[0]), a leaked failed allocation. It should lead to ${replacement.slice(0, 8)} (default/web.web[0]).`,
    );
    const swept = await host.attempt(/^Next +(.*)/m.exec(explained)![1].split(' '), bare);
    expect([swept.status, swept.stderr]).toEqual([0, expect.stringContaining('port 8080 no longer leads to a leak')]);
    expect([await kindsLeft(host, old), await host.answer(8080)]).toEqual([[], replacement]);

    const { id } = await attach(host);
    expect(await kindsLeft(host, id)).toContain('rules');
    host.write('/etc/allocgc/agent.yaml', 'mode: enforce\ngrace: 1s\n');
    const unit = readFileSync(host.at('/usr/lib/systemd/system/allocgc.service'), 'utf8');
    const agent = await host.start('allocgc', /^ExecStart=(.*)/m.exec(unit)![1].split(' '), bare);
    await until("the unit's command collects it", async () => (await kindsLeft(host, id)).length === 0);
    for (const shell of SHELLS) {
      expect(await completed(host, shell, [`allocgc expl\t${replacement.slice(0, 6)}\t`], bare)).toEqual([
        `allocgc explain ${replacement}`,
      ]);
    }
    expect(await host.attempt(['man', '--warnings', 'allocgc'])).toEqual({
      status: 0,
      stdout: expect.stringContaining('allocgc explain --fleet --port 8080'),
      stderr: '',
    });
    expect(await agent.stop('TERM')).toBe(0);

    await host.run(['dpkg', '--purge', 'allocgc']);
    const left = [
      '/usr/lib/allocgc',
      '/usr/share/man/man1/allocgc.1.gz',
      '/etc/allocgc',
      '/var/lib/allocgc/audit.log',
    ].filter((path) => host.exists(path));
    expect([left, await host.answer(8080)]).toEqual([['/var/lib/allocgc/audit.log'], replacement]);
  },
  8,
);
