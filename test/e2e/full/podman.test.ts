import { existsSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { expect } from '@jest/globals';
import { Agent, allocgc, audit, scan, sweep } from '../../lab/allocgc.ts';
import { inventory } from '../../lab/inventory.ts';
import { scriptJob, serve, SIDECAR, type Spec } from '../../lab/jobs.ts';
import { NOBODY, nomadWithPodman, Podman } from '../../lab/podman.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

const job = (name: string, Tasks: Spec[], group: Spec = {}) => scriptJob(name, '', '', { Tasks, ...group });
const signalsIn = (records: ReturnType<typeof audit>) =>
  records.flatMap(({ action, resources }) =>
    action === 'signal' ? resources.map(({ detail, signal }) => `${detail.split('-')[0]} ${signal}`) : [],
  );

scenario("a forgotten allocation's Podman containers stop in order and go, and a like name stays", async (lab) => {
  const host = await lab.host();
  const podman = await Podman.start(host);
  const nomad = await nomadWithPodman(host);
  const Networks = [{ Mode: 'bridge', ReservedPorts: [{ Label: 'http', Value: 8080, To: 80 }] }];
  const tasks = [
    podman.task('httpd', `echo kept >/data/file; ${serve(80)}`, { Leader: true }, ['--volume=/data']),
    podman.task('shipper', 'exec sleep 11111', SIDECAR),
  ];
  const id = await nomad.run(job('web', tasks, { Networks }));
  await until('it answers', async () => (await host.answer(8080)) === id);
  await nomad.allTasksRun(id);
  await podman.run(`mine-${id}`);
  const volume = await podman.cli('volume', 'ls', '--format={{.Mountpoint}}');

  // The podman-docker package links Docker's socket to Podman's.
  symlinkSync(podman.socket, host.at('/run/docker.sock'));
  const { stdout } = await allocgc(host, ['doctor']);
  expect(stdout).toMatch(/podman +\/run\/podman\/podman.sock answers/);
  expect(stdout).toMatch(/runtime +3 containers/);
  rmSync(host.at('/run/docker.sock'));

  const agent = await Agent.start(host, ['--interval', '1h']);
  const passes = async () => (await agent.metric('reconcile_duration_seconds_count')) ?? 0;
  const before = await passes();
  await until('an event wakes it', async () => {
    await podman.cli('restart', '--time=0', `mine-${id}`);
    return (await passes()) > before;
  });
  expect((await agent.leaks()).states).toEqual({});
  await agent.daemon.stop();

  await nomad.orphan({ web: id });
  expect(await host.answer(8080)).toBe(id);
  await podman.service.stop('TERM');
  expect((await allocgc(host, ['doctor'])).stdout).toContain('runs, and no Podman socket lists it');
  const unseen = await sweep(host, [id]);
  expect([unseen.status, unseen.of(id).phase, audit(host)]).toEqual([2, 'Held', []]);

  await podman.serve(true);
  await podman.cli('pause', `shipper-${id}`);
  try {
    expect((await sweep(host)).states).toEqual({ [id]: 'Collected Forgotten' });
  } finally {
    // A frozen process would keep the host from going down.
    await host.attempt([...podman.command, 'unpause', '--all']);
  }
  expect(signalsIn(audit(host))).toEqual(['httpd default', 'shipper default', 'shipper SIGKILL']);
  expect(await podman.states()).toEqual({ [`mine-${id}`]: 'running' });
  expect([await host.answer(8080), host.exists(`/run/netns/${id}`)]).toEqual([undefined, false]);
  expect(readFileSync(`${volume}/file`, 'utf8')).toBe('kept\n');
});

scenario("a rootless Podman container goes, but only once the driver's socket can be listed", async (lab) => {
  const host = await lab.host();
  const [root, user] = [await Podman.start(host), await Podman.start(host, NOBODY)];
  const nomad = await nomadWithPodman(host, [user.socket]);
  const ids: Record<string, string> = {};
  for (const name of ['runs', 'ended', 'exempt'])
    ids[name] = await nomad.run({ ...job(name, [user.task('main')]), Meta: { role: name } });
  await user.run(`mine-${ids.runs}`);
  const flags = ['--exempt-labels', 'role=exempt'];
  expect((await sweep(host, flags)).states).toEqual({});

  await nomad.orphan(ids);
  await user.cli('stop', `main-${ids.ended}`);
  await user.service.stop('TERM');
  const helpers = (await inventory(host, ids.ended)).processes;
  expect(helpers).toHaveLength(1);
  // Root's store answers, and has no container. It is not the one that the driver uses.
  expect(await root.states()).toEqual({});
  const unseen = await sweep(host, flags);
  expect(unseen.of(ids.ended).message).toContain(`Podman cannot be listed at ${user.socket}`);
  expect(unseen.of(ids.runs).message).toContain('has its directory mounted');
  expect([unseen.status, audit(host), (await inventory(host, ids.ended)).processes]).toEqual([2, [], helpers]);

  await user.serve();
  const seen = await scan(host, flags);
  expect(seen.of(ids.runs).resources).toContainEqual(
    expect.objectContaining({ kind: 'container', detail: `main-${ids.runs} (running, user ${NOBODY})` }),
  );
  const { states } = await sweep(host, flags);
  expect([states[ids.runs], states[ids.ended]]).toEqual(['Collected Forgotten', 'Collected Forgotten']);
  expect(await user.states()).toEqual({ [`mine-${ids.runs}`]: 'running', [`main-${ids.exempt}`]: 'running' });
  expect(existsSync(`${nomad.dataDir}/alloc/${ids.runs}`)).toBe(true);
});
