import { randomUUID } from 'node:crypto';
import { readFileSync, rmSync } from 'node:fs';
import { expect } from '@jest/globals';
import { Agent, audit, EAGER, sweep } from '../../lab/allocgc.ts';
import { attach } from '../../lab/cni.ts';
import { Plugin, published, withVolume } from '../../lab/csi.ts';
import { mountsNaming } from '../../lab/inventory.ts';
import type { LabHost } from '../../lab/lab-host.ts';
import type { Nomad } from '../../lab/nomad.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

const EVERYTHING = [...EAGER, '--collect', 'default,directory'];

scenario(
  'a plugin call that hangs fails its own leak, and holds up neither other owners nor the metrics',
  async (lab) => {
    const { host, nomad } = await lab.node();
    const plugin = await Plugin.start(nomad);
    for (const volume of ['slow', 'quick']) await plugin.addVolume(volume);
    const [slow, quick] = [
      await nomad.runWeb('slow', 8081, withVolume('slow')),
      await nomad.runWeb('quick', 8082, withVolume('quick')),
    ];
    await nomad.orphan({ slow, quick });
    await until('the plugin is back', () =>
      host.run(['test', '-S', `${nomad.dataDir}/client/csi/plugins/${plugin.allocation}/csi.sock`]).then(() => true),
    );
    plugin.misbehave('hang', 'NodeUnpublishVolume', 'slow');

    const agent = await Agent.start(host, EVERYTHING);
    await agent.sees(quick, 'Collected Forgotten');
    await agent.sees((await attach(host)).id, 'Collected Forgotten');
    const { message } = await agent.sees(slow, 'Failed Forgotten', 180);
    expect(message).toMatch(/DEADLINE_EXCEEDED: Deadline exceeded after (119|12\d)\./);
    expect(await agent.metric('collected_resources_total', 'kind="csi-mount"', 'result="error"')).toBeGreaterThan(0);
    expect(await plugin.mounts()).toEqual([published(slow, 'slow'), plugin.staged('slow')]);
    expect(await mountsNaming(host, `alloc/${slow}/httpd`)).toHaveLength(2);

    plugin.behave();
    await agent.sees(slow, 'Collected Forgotten', 180);
    expect([await plugin.mounts(), host.exists(`${nomad.dataDir}/alloc/${slow}`)]).toEqual([[], false]);
  },
  8,
);

/** What a forgotten allocation leaves when its tasks have ended: a directory with secrets mounted in it. */
async function forgottenSecrets(host: LabHost, nomad: Nomad) {
  const id = randomUUID();
  const directory = `${nomad.dataDir}/alloc/${id}`;
  for (const name of ['secrets', 'private'])
    await host.run(['mount', '--mkdir', '-t', 'tmpfs', 'tmpfs', `${directory}/web/${name}`]);
  host.write(`${directory}/alloc/data/file`, 'data');
  return { id, directory };
}

scenario(
  'an unmount that is busy or hangs is Failed and retried with backoff, and nothing above it is removed',
  async (lab) => {
    const { host, nomad } = await lab.node();
    const [busy, hung, plain] = [
      await forgottenSecrets(host, nomad),
      await forgottenSecrets(host, nomad),
      await forgottenSecrets(host, nomad),
    ];
    const shell = await host.start('shell', ['env', '--chdir', `${busy.directory}/web/secrets`, 'sleep', '300']);
    const shim = `#!/bin/sh\ncase "$*" in *${hung.id}*) exec sleep 300;; esac\nexec /usr/bin/umount "$@"\n`;
    host.write(host.file('bin/umount'), shim, 0o755);
    // Opening a FIFO without a writer would block, so the secrets going at all shows that they were not read.
    await host.run(['mkfifo', `${plain.directory}/web/secrets/token`]);

    const agent = await Agent.start(host, EVERYTHING);
    await agent.sees(plain.id, 'Collected Forgotten');
    expect(host.exists(plain.directory)).toBe(false);
    expect((await agent.sees(busy.id, 'Failed Forgotten')).message).toContain('target is busy');
    expect((await agent.sees(hung.id, 'Failed Forgotten')).message).toContain('did not finish');
    const tries = audit(host)
      .filter(({ owner }) => owner.id === busy.id)
      .map(({ time }) => Date.parse(time));
    expect(tries.length).toBeGreaterThan(3);
    tries.slice(1).forEach((time, i) => expect(time - tries[i]).toBeGreaterThanOrEqual(1000 * 2 ** i));
    for (const { directory } of [busy, hung]) expect(readFileSync(`${directory}/alloc/data/file`, 'utf8')).toBe('data');

    await agent.daemon.stop('TERM');
    await shell.stop('TERM');
    rmSync(host.file('bin/umount'));
    expect((await sweep(host, ['--collect', 'default,directory'])).status).toBe(0);
    for (const { directory } of [busy, hung]) expect(host.exists(directory)).toBe(false);
  },
);

scenario("unmounting a recursive bind leaves the original's mounts, and its data, alone", async (lab) => {
  const { host, nomad } = await lab.node();
  const { id, directory } = await forgottenSecrets(host, nomad);
  await host.run(['mount', '--mkdir', '-t', 'tmpfs', 'tmpfs', host.file('original/inner')]);
  const precious = host.write(host.file('original/inner/file'), 'precious');
  await host.run(['mount', '--mkdir', '--rbind', host.file('original'), `${directory}/web/odd name\n`]);
  await host.run(['mount', '--mkdir', '--bind', `${directory}/web`, host.file(`alloc_mounts/${id}-web`)]);
  expect(await mountsNaming(host, id)).toHaveLength(5);

  expect((await sweep(host, ['--collect', 'default,directory'])).status).toBe(0);
  expect([await mountsNaming(host, id), host.exists(directory)]).toEqual([[], false]);
  expect(readFileSync(host.at(precious), 'utf8')).toBe('precious');
});
