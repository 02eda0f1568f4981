import { join } from 'node:path';
import { expect } from '@jest/globals';
import { Agent, audit, scan, sweep } from '../../lab/allocgc.ts';
import { runContainer } from '../../lab/docker.ts';
import { type LabHost, PROJECT } from '../../lab/lab-host.ts';
import { scenario } from '../../lab/scenario.ts';
import { Swarm } from '../../lab/swarm.ts';
import { until } from '../../lab/wait.ts';

scenario("a removed Swarm worker's tasks go although the managers change leader during the wait", async (lab) => {
  const swarm = await Swarm.start(lab, 3);
  const worker = await swarm.addWorker(lab);
  await swarm.createService('web');
  await until('the task runs', async () => Object.values(await swarm.containers()).join() === 'running');
  const [id] = Object.keys(await swarm.containers());
  const agent = await Agent.start(worker, ['--mode', 'enforce', '--grace', '20s', '--interval', '1s']);

  await swarm.cutOff();
  await swarm.docker('node', 'rm', '--force', swarm.nodeId);
  const { firstSeen } = await agent.sees(id, 'Suspected NodeDeleted');
  const leader = await swarm.leader();
  await swarm.kill(leader);
  expect(await swarm.leader()).not.toBe(leader);

  expect((await agent.sees(id, 'Collected NodeDeleted')).firstSeen).toBe(firstSeen);
  expect(Date.parse(audit(worker)[0].time) - Date.parse(firstSeen)).toBeGreaterThanOrEqual(20_000);
  expect(audit(worker).map(({ step }) => step)).toEqual(['stop', 'container']);
  expect(await swarm.containers()).toEqual({});
});

scenario('a Swarm task without its network, and one that does not stop, are reported and left alone', async (lab) => {
  const swarm = await Swarm.start(lab);
  const worker = await swarm.addWorker(lab);
  await swarm.docker('network', 'create', '--driver', 'overlay', 'back');
  await swarm.createService('web', ['--network', 'back', '--publish', 'mode=host,published=8080,target=80']);
  await swarm.createService('plain', ['--network', 'host']);
  const taskOf = async (service: string) =>
    (await swarm.docker('service', 'ps', '--quiet', '--no-trunc', service)).trim();
  const recordOf = async (id: string) => JSON.parse(await swarm.docker('inspect', id))[0];
  const [web, plain] = [await until('web', () => taskOf('web')), await until('plain', () => taskOf('plain'))];
  for (const id of [web, plain]) await until('it runs', async () => (await recordOf(id)).Status.State === 'running');
  expect(await scan(worker)).toMatchObject({ status: 0, states: {} });

  await worker.run(['docker', 'network', 'disconnect', 'back', `web.1.${web}`]);
  const broken = await sweep(worker);
  expect([broken.status, broken.states]).toEqual([0, { [web]: 'Reported BrokenNetwork' }]);
  expect(broken.of(web).message).toContain('network back');

  // The managers see a node as ready for some seconds after it is cut off. Their replies from then are made older.
  const manager = `http://${swarm.managers[0].ip}:2375`;
  const node = await recordOf(swarm.nodeId);
  const before = await recordOf(plain);
  await swarm.cutOff();
  await swarm.docker('service', 'scale', '--detach', 'plain=0');
  const stopping = await until('it is given up', async () => {
    const record = await recordOf(plain);
    return record.DesiredState !== 'running' && record;
  });
  expect(Date.parse(stopping.UpdatedAt)).toBeGreaterThan(Date.parse(before.UpdatedAt));
  const file = worker.write(worker.file('replies.json'), '{}');
  await worker.start('replay', ['node', join(PROJECT, 'test/lab/replay.js'), file, manager]);
  await until('the recording answers', () => worker.fetch('http://127.0.0.1:4747/swarm'));
  const list = `/tasks?filters=${encodeURIComponent(JSON.stringify({ node: { [swarm.nodeId]: true } }))}`;
  for (const [minutes, state] of [
    [0, undefined],
    [10, 'Reported StuckStopping'],
  ] as const) {
    const UpdatedAt = new Date(Date.now() - minutes * 60_000).toISOString();
    worker.write(file, JSON.stringify({ [`/nodes/${swarm.nodeId}`]: node, [list]: [{ ...stopping, UpdatedAt }] }));
    const swept = await sweep(worker, ['--swarm-manager', 'tcp://127.0.0.1:4747']);
    expect([swept.status, swept.states[plain]]).toEqual([0, state]);
  }
  expect([await swarm.containers(), audit(worker)]).toEqual([{ [web]: 'running', [plain]: 'running' }, []]);
});

/** One self-signed certificate is the authority, the server's and the client's. */
async function withTls(host: LabHost): Promise<string[]> {
  const [cert, key, ca] = ['cert', 'key', 'ca'].map((name) => host.file(`${name}.pem`));
  const names = ['-subj', '/CN=lab', '-addext', `subjectAltName=IP:${host.ip}`];
  await host.run(['openssl', 'req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-keyout', key, '-out', cert, ...names]);
  await host.run(['cp', cert, ca]);
  return ['--tlsverify', '--tlscacert', ca, '--tlscert', cert, '--tlskey', key, '-H', `tcp://${host.ip}:2376`];
}

scenario(
  "over TLS, a removed service's containers go, and task history and a restart delay stay; another swarm is not believed",
  async (lab) => {
    const swarm = await Swarm.start(lab, 1, withTls);
    const [manager] = swarm.managers;
    const worker = await swarm.addWorker(lab);
    await swarm.createService('flaky', ['--restart-delay', '1h'], ['false']);
    await until(
      'it waits to restart',
      async () =>
        Object.values(await swarm.containers())
          .sort()
          .join() === 'created,exited',
    );
    const kept = await swarm.containers();

    // What a worker leaves when its one attempt to remove a container fails.
    const [running, dead] = ['r', 'd'].map((letter) => letter.repeat(25));
    for (const id of [running, dead]) {
      const labels = [`task.id=${id}`, `node.id=${swarm.nodeId}`].flatMap((label) => [
        '--label',
        `com.docker.swarm.${label}`,
      ]);
      await runContainer(worker, `removed.1.${id}`, ['--network', 'none', ...labels]);
    }
    await worker.run(['docker', 'kill', `removed.1.${dead}`]);

    const other = await Swarm.start(lab);
    const stranger = await sweep(worker, ['--swarm-manager', other.managers[0].ip]);
    expect([stranger.status, stranger.stderr, audit(worker)]).toEqual([
      1,
      expect.stringContaining('Check --swarm-manager'),
      [],
    ]);

    const env = {
      ALLOCGC_SWARM_MANAGER: `${worker.ip}:1,${manager.ip}`,
      DOCKER_TLS_VERIFY: '1',
      DOCKER_CERT_PATH: manager.dir,
    };
    const swept = await sweep(worker, [], { env });
    expect([swept.status, swept.states]).toEqual([
      0,
      { [running]: 'Collected Forgotten', [dead]: 'Collected Forgotten' },
    ]);
    expect(await swarm.containers()).toEqual(kept);
    expect((await scan(manager)).stderr).toBe('found swarm on this host\nswarm: no leaks\n');
  },
);
