import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { Agent, ALLOCGC, audit, scan } from '../../lab/allocgc.ts';
import { scriptJob, webJob } from '../../lab/jobs.ts';
import { PROJECT } from '../../lab/lab-host.ts';
import { scenario } from '../../lab/scenario.ts';

for (const disk of [{ Sticky: true }, { Sticky: true, Migrate: true }]) {
  scenario(
    `an ephemeral disk with ${Object.keys(disk).join(' and ')} reaches its successors while directories are collected`,
    async (lab) => {
      const { host, nomad } = await lab.node();
      const group = { EphemeralDisk: { SizeMB: 300, ...disk } };
      const first = await nomad.runWeb('web', 8080, { group });
      const fileOf = (id: string) => `${nomad.dataDir}/alloc/${id}/alloc/data/file`;
      host.write(fileOf(first), 'precious');
      const forgotten = '00000000-0000-4000-8000-000000000000';
      host.write(fileOf(forgotten), 'stale');
      const agent = await Agent.start(host, [
        '--mode',
        'enforce',
        '--grace',
        '0',
        '--interval',
        '500ms',
        '--collect',
        'default,directory',
      ]);
      await agent.sees(forgotten, 'Collected Forgotten');

      await nomad.submit(webJob('web', 8080, { group, task: { Env: { RELEASE: '2' } } }));
      const second = await nomad.awaitAllocation('web', 'running', first);
      expect(readFileSync(fileOf(second), 'utf8')).toBe('precious');

      // Here the data waits in a failed allocation's directory for the whole reschedule delay.
      await nomad.failRestore(second);
      const third = await nomad.awaitAllocation('web', 'running', first, second);
      expect(readFileSync(fileOf(third), 'utf8')).toBe('precious');
      expect(
        audit(host)
          .filter(({ step }) => step === 'directory')
          .map(({ owner }) => owner.id),
      ).toEqual([forgotten]);
    },
  );
}

scenario(
  'removing a directory changes nothing outside it, whatever is in it and however it changes meanwhile',
  async (lab) => {
    const host = await lab.host();
    const seen = JSON.parse(
      await host.run(['node', join(PROJECT, 'test/lab/guarded-removal.js'), host.file('scratch')]),
    );
    expect(seen).toMatchObject({ removed: 150, refused: 40 });
    expect(seen.swapped).toBeGreaterThan(50);
    expect(seen.mountedMeanwhile).toBeGreaterThan(5);
  },
);

scenario('an observation walks /proc and reads the mount table once, whatever the number of owners', async (lab) => {
  const { host, nomad } = await lab.node();
  await nomad.runWeb('web', 8080);
  for (const driver of ['exec', 'raw_exec'])
    for (const n of [1, 2]) await nomad.run(scriptJob(`${driver}${n}`, driver, 'sleep 300'));
  expect((await scan(host)).stderr).toContain('5 wanted');

  // The flags spare it the detection, which comes once, before any observation.
  const trace = host.file('trace');
  await host.run([
    'strace',
    '--output',
    trace,
    '--trace',
    'openat',
    ...ALLOCGC,
    'scan',
    '--source=nomad',
    '--nomad-data-dir',
    nomad.dataDir,
  ]);
  const opened = [...readFileSync(trace, 'utf8').matchAll(/"(\/proc[^"]*)"/g)].map(([, path]) => path);
  expect(opened.filter((path) => path === '/proc' || path.endsWith('mountinfo')).sort()).toEqual([
    '/proc',
    '/proc/1/mountinfo',
  ]);
});
