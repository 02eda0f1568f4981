import { join } from 'node:path';
import { expect } from '@jest/globals';
import { KeptAllocations } from '../../../pkg/cluster/nomad/allocations.ts';
import { SIZES } from '../../../pkg/cluster/nomad/sizes.ts';
import { NomadApi } from '../../../pkg/source/nomad/api.ts';
import { allocgc, scan, sweep } from '../../lab/allocgc.ts';
import { LEAKS_REGISTRATIONS, registered, serviceJob, startController } from '../../lab/controller.ts';
import { SURVIVES } from '../../lab/jobs.ts';
import { PROJECT } from '../../lab/lab-host.ts';
import { Nomad } from '../../lab/nomad.ts';
import { scenario } from '../../lab/scenario.ts';
import { strandedClaim } from '../../lab/stranded-claim.ts';
import { Swarm } from '../../lab/swarm.ts';
import { until } from '../../lab/wait.ts';

const EAGER = ['--mode', 'enforce', '--grace', '2s', '--interval', '1s'];

scenario(
  "a purged node's registration goes, by a controller without root; a disconnected node keeps its own",
  async (lab) => {
    const { host, nomad } = await lab.node({ version: LEAKS_REGISTRATIONS });
    const id = await nomad.run(serviceJob(host, 'web', { Type: 'service' }, SURVIVES));
    await until('it is registered', async () => (await registered(nomad)).length === 1);
    const nobody = { as: 'nobody', env: { ALLOCGC_STATE_DIR: '/var/lib/allocgc' } };
    const refused = await allocgc(host, ['controller'], nobody);
    expect([refused.status, refused.stderr]).toEqual([1, expect.stringContaining('--state-dir: EACCES')]);
    await host.run(['chown', 'nobody', '/var/lib/allocgc']);
    const controller = await startController(host, EAGER, nobody);

    await nomad.client.stop('KILL');
    await nomad.nodeIs('disconnected');
    await controller.passes(5);
    expect([await registered(nomad), await controller.metric('leaks')]).toEqual([['web'], 0]);
    await controller.daemon.signal('STOP');
    await nomad.api('POST', `/v1/node/${nomad.nodeId}/purge`);
    await nomad.stopJob('web');
    await until('it is given up', async () => (await nomad.allocation(id)).DesiredStatus === 'stop');
    expect(await registered(nomad)).toEqual(['web']);
    await controller.daemon.signal('CONT');
    await controller.sees(id, 'Collected NodeDeleted');
    expect(await registered(nomad)).toEqual([]);
  },
);

scenario('the registration of an only copy stays after a failed restore', async (lab) => {
  const { host, nomad } = await lab.node({ version: '1.5.0' });
  const Services = [{ Name: 'web', Provider: 'nomad', PortLabel: 'http' }];
  const id = await nomad.runWeb('web', 8080, { job: { Type: 'system' }, task: { Services } });
  await until('it is registered', async () => (await registered(nomad)).length === 1);
  await nomad.failRestore(id);
  const swept = await sweep(host, ['--controller']);
  expect([swept.states, swept.of(id).releases]).toEqual([{ [id]: 'Held Terminated' }, ['OnlyCopy']]);
  expect([await registered(nomad), await host.answer(8080)]).toEqual([['web'], id]);
});

scenario("a deleted node's CSI claim also goes when its volume is deregistered and registered again", async (lab) => {
  const { host, nomad, plugin, claims, commands } = await strandedClaim(lab);
  await nomad.stopJob('web');
  await host.run([nomad.binary, ...commands[1]], { input: 'y\n' });
  // The host returns as a new node, since a volume can be registered only while its plugin runs.
  await host.run(['mv', nomad.dataDir, `${nomad.dataDir}.old`]);
  await nomad.startClient();
  await nomad.awaitAllocation('plugin', 'running', plugin.allocation);
  await plugin.healthy();
  await plugin.addVolume('data');
  expect([await claims(), (await scan(host, ['--controller'])).states]).toEqual([[], {}]);
});

scenario('the controller names a wrong NOMAD_ADDR and a missing token, and believes no other cluster', async (lab) => {
  // Signing keys came with Nomad 1.7.
  const start = async (secure = false) => new Nomad(await lab.host(), { version: '1.11.3', secure }).startServers();
  const [own, other, secure] = [await start(), await start(), await start(true)];
  const addressOf = ({ host }: Nomad) => host.env.NOMAD_ADDR;
  for (const nomad of [own, other]) {
    await until('it has keys', async () => (await nomad.api('GET', '/.well-known/jwks.json')).keys.length);
  }
  expect((await sweep(own.host, ['--controller'])).status).toBe(0);

  for (const [env, message] of [
    [{ NOMAD_ADDR: `${addressOf(own)}/v1` }, 'NOMAD_ADDR ends in /v1'],
    [{ NOMAD_ADDR: `${addressOf(own)}/ui/` }, 'NOMAD_ADDR ends in /ui'],
    [{ NOMAD_ADDR: addressOf(own).replace('http', 'https') }, 'NOMAD_ADDR must begin with http://'],
    [{ NOMAD_ADDR: addressOf(secure).replace('https', 'http') }, 'NOMAD_ADDR must begin with https://'],
    [{ NOMAD_ADDR: addressOf(secure), ...secure.tlsEnv }, 'the server wants a token, and none is set'],
    [{ NOMAD_ADDR: addressOf(other) }, 'none of the signing keys'],
  ] as const) {
    const { status, stderr } = await scan(own.host, ['--controller'], { env });
    expect([status, stderr]).toEqual([1, expect.stringContaining(message)]);
  }
});

scenario('the list of allocations is read whole from a Nomad whose pages go in a circle', async (lab) => {
  const { host, nomad } = await lab.node({ version: '1.6.3' });
  const run = (name: string) => nomad.run(serviceJob(host, name));
  const ids = [await run('a'), await run('b')];
  // As text, an index just past 100 comes before the earlier ones.
  for (let i = 0; i < 100; i++) await nomad.api('POST', `/v1/namespace/n${i}`, { Name: `n${i}` });
  ids.push(await run('c'), await run('d'));

  const tokens: unknown[] = [];
  const get = async (path: string) => {
    const url = host.env.NOMAD_ADDR + path.replace(/per_page=\d+/, 'per_page=2');
    const [head, body] = (await host.run(['curl', '--silent', '--fail', '--include', url])).split('\r\n\r\n');
    const headers = Object.fromEntries(
      head
        .toLowerCase()
        .split('\r\n')
        .map((line) => line.split(': ')),
    );
    tokens.push(headers['x-nomad-nexttoken']);
    return { status: 200, headers, body };
  };
  const kept = new KeptAllocations(SIZES);
  await kept.update(new NomadApi({ get }, new AbortController().signal), 1, 1);
  expect(tokens.slice(-3)).toEqual([expect.any(String), tokens.at(-3), undefined]);
  expect([...kept.listed.keys()]).toEqual(ids);
});

scenario('a Swarm task that never ends on a removed node is reported with its address, and left', async (lab) => {
  const swarm = await Swarm.start(lab);
  const worker = await swarm.addWorker(lab);
  await swarm.docker('network', 'create', '--driver', 'overlay', 'back');
  await swarm.createService('web', ['--network', 'back']);
  await until('the task runs', async () => Object.values(await swarm.containers()).join() === 'running');
  const [id] = Object.keys(await swarm.containers());
  const manager = `${swarm.managers[0].ip}:2375`;
  const options = { env: { ALLOCGC_SWARM_MANAGER: `tcp://${manager}` } };
  const recorded = JSON.parse((await worker.fetch(`http://${manager}/tasks`))!);
  expect(await scan(worker, ['--controller'], options)).toMatchObject({ status: 0, states: {} });

  await swarm.cutOff();
  await swarm.docker('node', 'rm', '--force', swarm.nodeId);
  const orphaned = await scan(worker, ['--controller'], options);
  expect([orphaned.states, orphaned.of(id).message]).toEqual([
    { [id]: 'Reported GhostTask' },
    expect.stringContaining('still orphaned'),
  ]);
  // Docker 20.10 orphans such a task at once. The list from before the removal shows one that still runs.
  const file = worker.write(worker.file('replies.json'), JSON.stringify({ '/tasks': recorded }));
  const replay = await worker.start('replay', ['node', join(PROJECT, 'test/lab/replay.js'), file, `http://${manager}`]);
  await until('the recording answers', () => worker.fetch('http://127.0.0.1:4747/swarm'));
  const swept = await sweep(worker, ['--controller', id], { env: { ALLOCGC_SWARM_MANAGER: 'tcp://127.0.0.1:4747' } });
  expect([swept.status, swept.states, replay.log()]).toEqual([0, { [id]: 'Reported GhostTask' }, '']);
  expect(swept.of(id).message).toMatch(/on the removed node \w+, and holds 10\.[\d.]+\/24 in network back/);
});
