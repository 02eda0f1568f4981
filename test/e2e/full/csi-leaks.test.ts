import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { audit, scan, sweep } from '../../lab/allocgc.ts';
import { Plugin, published, stagedIn, USAGE, withVolume } from '../../lab/csi.ts';
import { kindsLeft, mountsNaming } from '../../lab/inventory.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario(
  "after a failed restore, nothing of the allocation's volume stays mounted, and its replacement reads the data",
  async (lab) => {
    const { host, nomad } = await lab.node();
    const plugin = await Plugin.start(nomad);
    await plugin.addVolume('db');
    const old = await nomad.runWeb('web', 8080, withVolume('db'));
    await host.run(['docker', 'exec', `httpd-${old}`, 'sh', '-c', 'echo precious >/data/file']);

    // Nomad's own attempts to release the claim fail, as they do while a plugin restarts.
    plugin.misbehave('fail', 'NodeUnpublishVolume', 'db');
    await nomad.failRestore(old);
    const replacement = await nomad.awaitAllocation('web', 'running', old);
    expect(await plugin.mounts()).toContain(published(old, 'db'));
    expect((await scan(host)).of(old).message).not.toContain('the client may still be stopping it');
    const failed = await sweep(host);
    expect([failed.status, failed.of(old).phase]).toEqual([2, 'Failed']);
    expect(failed.of(old).message).toContain('NodeUnpublishVolume: 13 INTERNAL: the test made this call fail');

    plugin.behave();
    expect((await sweep(host)).status).toBe(0);
    expect(await plugin.mounts()).toEqual([published(replacement, 'db'), plugin.staged('db')]);
    expect(await host.run(['docker', 'exec', `httpd-${replacement}`, 'cat', '/data/file'])).toBe('precious\n');
    expect(await host.answer(8080)).toBe(replacement);

    // Its secrets are Nomad's to keep until the record goes.
    await nomad.forget(old);
    await until(
      'nothing of it is mounted',
      async () => (await sweep(host)).status === 0 && (await mountsNaming(host, old)).length === 0,
    );
  },
);

scenario(
  'a plugin without staging is called with no record to go by; when it is down, an approval unmounts',
  async (lab) => {
    const { host, nomad } = await lab.node();
    const plugin = await Plugin.start(nomad, { staging: false, driver: 'docker' });
    const data = await plugin.addVolume('db');
    writeFileSync(`${data}/file`, 'precious');
    const [first, second] = [
      await nomad.runWeb('first', 8081, withVolume('db')),
      await nomad.runWeb('second', 8082, withVolume('db')),
    ];
    await nomad.orphan({ first, second });
    expect(await plugin.mounts()).toEqual([published(first, 'db'), published(second, 'db')].sort());

    expect((await sweep(host, [first])).status).toBe(0);
    expect(plugin.releases()).toEqual([`NodeUnpublishVolume ext-db ${published(first, 'db')}`]);

    await nomad.stopJob('plugin');
    await host.run(['docker', 'rm', '--force', `plugin-${plugin.allocation}`]);
    const waiting = await sweep(host);
    expect([waiting.status, waiting.of(second).phase]).toEqual([2, 'Held']);
    expect(waiting.of(second).message).toContain('the CSI plugin lab is not running here');
    expect([await kindsLeft(host, second), await plugin.mounts()]).toEqual([[], [published(second, 'db')]]);

    expect((await sweep(host, [second])).status).toBe(0);
    expect(await mountsNaming(host, second)).toEqual([]);
    expect(audit(host).findLast(({ step }) => step === 'unpublish')?.resources[0].detail).toContain(
      'the plugin is not told',
    );
    expect(readFileSync(`${data}/file`, 'utf8')).toBe('precious');
  },
);

scenario(
  'both staging layouts are unstaged, empty directories get rmdir, and files without a mount stay',
  async (lab) => {
    const { host, nomad } = await lab.node();
    const plugin = await Plugin.start(nomad);
    const live = (await plugin.addVolume('live'), await nomad.runWeb('web', 8080, withVolume('live')));
    const layouts = { old: stagedIn(undefined, 'old'), new: stagedIn('default', 'new') };
    for (const [volume, path] of Object.entries(layouts)) {
      const data = await plugin.addVolume(volume);
      writeFileSync(`${data}/file`, 'precious');
      await host.run(['mount', '--mkdir', '--bind', data, plugin.root + path]);
    }
    const gone = '00000000-0000-4000-8000-000000000000';
    const empties = [
      published(gone, 'x'),
      `/per-alloc/${gone}/y`,
      stagedIn(undefined, 'x'),
      stagedIn('default', 'y'),
      '/staging/z',
    ];
    for (const path of empties) mkdirSync(plugin.root + path, { recursive: true });
    host.write(`${plugin.root}${plugin.staged('unmounted')}/file`, 'precious');
    expect(Object.keys((await scan(host)).states).sort()).toEqual([
      gone,
      `lab${layouts.new}`,
      `lab${layouts.old}`,
      'lab/staging/z',
    ]);

    const swept = await sweep(host);
    expect([swept.status, swept.stderr]).toEqual([
      0,
      expect.stringContaining(`unmounted/${USAGE} is not as Nomad leaves it, or holds files`),
    ]);
    expect(plugin.releases().sort()).toEqual([
      `NodeUnstageVolume ext-new ${layouts.new}`,
      `NodeUnstageVolume ext-old ${layouts.old}`,
    ]);
    expect(await plugin.mounts()).toEqual([published(live, 'live'), plugin.staged('live')]);
    const ends = await host.run([
      'find',
      `${plugin.root}/staging`,
      '-type',
      'd',
      '(',
      '-name',
      USAGE,
      '-o',
      '-empty',
      ')',
    ]);
    expect(ends.trim().split('\n').sort()).toEqual(
      ['live', 'unmounted'].map((name) => plugin.root + plugin.staged(name)),
    );
    expect(readdirSync(`${plugin.root}/per-alloc`)).toEqual([live]);
    for (const file of [
      `${plugin.root}${plugin.staged('unmounted')}/file`,
      host.file('csi/volumes/ext-old/file'),
      host.file('csi/volumes/ext-new/file'),
    ]) {
      expect(readFileSync(file, 'utf8')).toBe('precious');
    }
  },
);
