import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { expect } from '@jest/globals';
import { ALLOCGC, allocgc, audit, scan, sweep } from '../../lab/allocgc.ts';
import { attach } from '../../lab/cni.ts';
import { IMAGE, runContainer } from '../../lab/docker.ts';
import { inventory, kindsLeft } from '../../lab/inventory.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

const label = (id: string) => ['--network', 'none', '--label', `com.hashicorp.nomad.alloc_id=${id}`];

scenario("stray sandboxes go, and a live one, a stranger's task and Docker volumes stay", async (lab) => {
  const { host, nomad } = await lab.node();
  const live = await nomad.runWeb('web', 8080);
  const [labelled, unlabelled, unproven, lookalike] = [randomUUID(), randomUUID(), randomUUID(), randomUUID()];
  await runContainer(host, `nomad_init_${labelled}`, [
    ...label(labelled),
    '--restart',
    'unless-stopped',
    '--volume',
    '/data',
  ]);
  await runContainer(host, `nomad_init_${unlabelled}`);
  await runContainer(host, `web-${unproven}`, label(unproven));
  await host.run(['docker', 'create', '--name', `backup-${lookalike}`, IMAGE]);
  const before = await Promise.all([live, unproven, lookalike].map((id) => inventory(host, id)));
  const volumes = await host.run(['docker', 'volume', 'ls', '--quiet']);
  expect(volumes).not.toBe('');

  const swept = await sweep(host);
  expect(swept.states).toEqual({
    [labelled]: 'Collected Forgotten',
    [unlabelled]: 'Collected Forgotten',
    [unproven]: 'Reported Unproven',
  });
  expect(swept.status).toBe(0);
  expect((await sweep(host, [unproven, live])).stderr).toContain(`${live} is left alone: the server wants it`);
  for (const id of [labelled, unlabelled]) expect(await kindsLeft(host, id)).toEqual([]);
  expect(await Promise.all([live, unproven, lookalike].map((id) => inventory(host, id)))).toEqual(before);
  expect(await host.run(['docker', 'volume', 'ls', '--quiet'])).toBe(volumes);
});

scenario('tasks whose sandbox has died go as one owner, with log helpers found by their descriptors', async (lab) => {
  const { host, nomad } = await lab.node();
  const id = await nomad.runWeb('web', 8080);
  await nomad.orphan({ web: id });
  await host.run(['docker', 'kill', `nomad_init_${id}`]);
  expect((await inventory(host, id)).processes).toHaveLength(3);
  const reader = await host.start('reader', ['tail', '-f', `${nomad.dataDir}/alloc/${id}/alloc/logs/httpd.stdout.0`]);

  const prefix = await allocgc(host, ['sweep', id.slice(0, 8)]);
  expect([prefix.status, prefix.stderr]).toEqual([1, expect.stringContaining(`Did you mean ${id}?`)]);
  const swept = await sweep(host);
  expect(swept.of(id).phase).toBe('Collected');
  expect(
    swept
      .of(id)
      .resources.filter(({ kind }) => kind === 'process')
      .map(({ detail }) => detail)
      .sort(),
  ).toEqual(['nomad docker_logger of task httpd', 'nomad logmon of task httpd', 'nomad logmon of task init']);
  expect(await inventory(host, id)).toEqual({ processes: [String(reader.pid)] });
});

scenario('exited containers stay under gc.container = false, until the server forgets them', async (lab) => {
  const { host, nomad } = await lab.node({ dockerGc: { container: false } });
  const id = await nomad.runWeb('web', 8080);
  await nomad.stopJob('web');
  await until('the stop has settled', async () => !(await scan(host)).stderr.includes('stopping'));
  expect((await nomad.allocation(id)).ClientStatus).toBe('complete');
  expect((await sweep(host)).states).toEqual({});
  expect((await inventory(host, id)).containers).toHaveLength(2);

  await nomad.forget(id);
  await until('it is collected', async () => (await sweep(host)).states[id] === 'Collected Forgotten');
  expect(await kindsLeft(host, id)).toEqual([]);
});

scenario(
  '--collect limits removal, a failing step stops the teardown, and a stranger in the namespace holds all',
  async (lab) => {
    const { host } = await lab.node();
    const { id } = await attach(host);
    const stranger = await host.start('stranger', ['ip', 'netns', 'exec', id, 'sleep', '200']);
    host.write(host.file('nomad/alloc', id, 'proof'), '');
    const whole = await inventory(host, id);
    expect((await sweep(host, [id])).of(id).message).toContain(
      `process ${stranger.pid} (sleep) runs in its network namespace`,
    );
    await stranger.stop('TERM');
    rmSync(host.file('nomad/alloc', id), { recursive: true });

    const leaseOnly = await sweep(host, ['--collect', 'ip-lease']);
    expect([leaseOnly.status, leaseOnly.of(id).phase]).toEqual([2, 'Held']);
    expect(await inventory(host, id)).toEqual(whole);

    const failed = await sweep(host, [], { env: { LAB_FAULT: 'fail before netns' } });
    expect([failed.status, failed.of(id).phase]).toEqual([2, 'Failed']);
    expect(await kindsLeft(host, id)).toEqual(['leases', 'caches', 'namespaces']);

    expect((await sweep(host, ['--collect', 'cni-cache'])).status).toBe(0);
    expect(await kindsLeft(host, id)).toEqual(['leases', 'namespaces']);
    expect(audit(host).at(-1)).toMatchObject({ step: 'cni-cache', owner: { id }, reason: 'Forgotten' });
  },
);

scenario("it finds the data directory or names the flag, and is blind outside the host's namespaces", async (lab) => {
  const empty = await allocgc(await lab.host(), ['scan']);
  expect([empty.status, empty.stderr]).toEqual([1, expect.stringMatching(/^allocgc: .*--nomad-data-dir.\n$/)]);

  const { host, nomad } = await lab.node();
  await nomad.runWeb('web', 8080);
  const leak = await attach(host);
  const flags = ['--nomad-data-dir', nomad.dataDir, '--grace', '0'];
  const outside = [['--net'], ['--pid', '--fork', '--mount-proc', 'tini', '--']];
  for (const namespaces of outside) {
    const blind = await host.attempt(['unshare', ...namespaces, ...ALLOCGC, 'sweep', ...flags]);
    expect([blind.status, blind.stderr]).toEqual([1, expect.stringContaining("host's PID and network namespaces")]);
  }
  expect(audit(host)).toEqual([]);

  // A dead client blinds nothing, and a mount namespace of our own is crossed through PID 1.
  await nomad.client.stop('KILL');
  await host.run(['unshare', '--mount', '--propagation', 'private', ...ALLOCGC, 'sweep', '--grace', '0']);
  expect(await kindsLeft(host, leak.id)).toEqual([]);
});
