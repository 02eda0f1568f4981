import { readFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { Agent } from '../../lab/allocgc.ts';
import { Plugin, published, withVolume } from '../../lab/csi.ts';
import { IMAGE } from '../../lab/docker.ts';
import { kindsLeft, mountsNaming } from '../../lab/inventory.ts';
import { serve, SURVIVES } from '../../lab/jobs.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario(
  'of two jobs that share a volume, the orphan goes through the plugin, and the staging mount with the last',
  async (lab) => {
    const { host, nomad } = await lab.node();
    const plugin = await Plugin.start(nomad, { driver: 'docker' });
    const data = await plugin.addVolume('shared');
    const script = `(i=0; while :; do i=$((i+1)); echo $i >>/data/$NOMAD_JOB_NAME; sleep 0.2; done) & ${serve(80)}`;
    const task = { Config: { image: IMAGE, command: 'sh', args: ['-c', script] } };
    const second = await nomad.runWeb('second', 8082, withVolume('shared', task, SURVIVES));
    // The client will forget only the first job. If it forgot both, 1.11.3 would fail the second and unstage the volume.
    const older = await nomad.saveClientState();
    const first = await nomad.runWeb('first', 8081, withVolume('shared', task));
    /** How many lines a job has written. They count up from 1, so any lost byte shows. */
    const intactLines = (job: string) => {
      const lines = readFileSync(`${data}/${job}`, 'utf8').trim().split('\n');
      expect(lines).toEqual(lines.map((_, i) => String(i + 1)));
      return lines.length;
    };

    const reporter = await Agent.start(host, ['--interval', '1s']);
    await nomad.orphan({ first }, older);
    await reporter.sees(first, 'Suspected Forgotten');
    await reporter.daemon.stop('TERM');
    expect(await plugin.mounts()).toEqual(
      [published(first, 'shared'), published(second, 'shared'), plugin.staged('shared')].sort(),
    );
    const written = intactLines('first');

    const agent = await Agent.start(host);
    await agent.sees(first, 'Collected Forgotten');
    expect([await kindsLeft(host, first), await mountsNaming(host, first)]).toEqual([[], []]);
    expect(plugin.releases()).toEqual([`NodeUnpublishVolume ext-shared ${published(first, 'shared')}`]);
    expect(await plugin.mounts()).toEqual([published(second, 'shared'), plugin.staged('shared')]);
    expect(intactLines('first')).toBeGreaterThanOrEqual(written);
    const soFar = intactLines('second');
    await until('the other keeps writing', () => intactLines('second') > soFar + 5);

    await nomad.orphan({ second });
    await agent.sees(second, 'Collected Forgotten');
    expect(plugin.releases().slice(1)).toEqual([
      `NodeUnpublishVolume ext-shared ${published(second, 'shared')}`,
      `NodeUnstageVolume ext-shared ${plugin.staged('shared')}`,
    ]);
    expect(await plugin.mounts()).toEqual([]);
    expect(intactLines('second')).toBeGreaterThan(soFar);
  },
);
