import { expect } from '@jest/globals';
import { audit, sweep } from '../../lab/allocgc.ts';
import { Plugin, published, withVolume } from '../../lab/csi.ts';
import { dockerTask, scriptJob, seconds, SURVIVES } from '../../lab/jobs.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario('another cluster of the same region takes no volume from an allocation that is restarting', async (lab) => {
  const { host, nomad } = await lab.node();
  const plugin = await Plugin.start(nomad);
  await plugin.addVolume('db');
  const RestartPolicy = { Attempts: 1, Delay: seconds(1800), Interval: seconds(7200), Mode: 'delay' };
  const { group, task } = withVolume('db', { RestartPolicy, LogConfig: { Disabled: true } }, SURVIVES);
  await nomad.submit(scriptJob('db', '', '', { ...group, Tasks: [dockerTask('main', 'exit 1', task)] }));
  const id = await nomad.awaitAllocation('db', 'pending');
  await until('it waits to restart', async () => JSON.stringify(await nomad.allocation(id)).includes('"Restarting"'));
  const mounts = [published(id, 'db'), plugin.staged('db')];
  expect(await plugin.mounts()).toEqual(mounts);

  const env = { NOMAD_ADDR: (await lab.otherCluster()).host.env.NOMAD_ADDR };
  const astray = (...args: string[]) => sweep(host, ['--collect', 'default,directory', ...args], { env });
  expect(await astray(id)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('although its client is running'),
  });

  expect((await sweep(host)).status).toBe(0);
  await nomad.client.stop('KILL');
  const hasKeys = nomad.isAtLeast('1.7');
  if (hasKeys) expect(await astray(id)).toMatchObject({ status: 1, stderr: expect.stringContaining('signing keys') });

  const unproven = await astray(...(hasKeys ? ['--state-dir', host.file('empty')] : []));
  expect([unproven.status, unproven.of(id).message]).toEqual([2, expect.stringContaining("this node's cluster")]);
  expect([await plugin.mounts(), plugin.releases()]).toEqual([mounts, []]);
  expect(host.exists(`${nomad.dataDir}/alloc/${id}/alloc`)).toBe(true);
  expect(audit(host).filter(({ step }) => /^(stop|un|directory)/.test(step))).toEqual([]);
});
