import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { allocgc, scan, sweep } from '../../lab/allocgc.ts';
import { kubeconfigOf, reportingCluster } from '../../lab/chart.ts';
import { registered, serviceJob, startController } from '../../lab/controller.ts';
import { Plugin, withVolume } from '../../lab/csi.ts';
import { SURVIVES } from '../../lab/jobs.ts';
import { PROJECT } from '../../lab/lab-host.ts';
import { Objects } from '../../lab/objects.ts';
import { scenario } from '../../lab/scenario.ts';
import { Swarm } from '../../lab/swarm.ts';
import { until } from '../../lab/wait.ts';

const EAGER = ['--mode', 'enforce', '--grace', '2s', '--interval', '1s'];

scenario(
  "a purged node's registration goes, by a controller without root; a disconnected node keeps its own",
  async (lab) => {
    const { host, nomad } = await lab.node();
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

// Nomad frees the claim of a purged node with its next GC, so the volume's replies are pinned to those from before.
// The lab's releases refuse every detach, so a stand-in accepts it, and from then on lists no claim.
scenario("a deleted node's CSI claim is reported, and detached only when asked (recorded volume)", async (lab) => {
  const { host, nomad } = await lab.node();
  await (await Plugin.start(nomad)).addVolume('data');
  const id = await nomad.runWeb('web', 8080, withVolume('data'));
  expect(await scan(host, ['--controller'])).toMatchObject({
    status: 0,
    states: {},
    stderr: expect.stringContaining('1 wanted'),
  });
  const paths = ['/v1/volumes?type=csi&namespace=*', '/v1/volume/csi/data?namespace=default'];
  const recorded = Object.fromEntries(
    await Promise.all(paths.map(async (path) => [path, await nomad.api('GET', path)])),
  );
  await nomad.client.stop('KILL');
  await nomad.api('POST', `/v1/node/${nomad.nodeId}/purge`);
  await until('it is lost', async () => (await nomad.allocation(id)).ClientStatus === 'lost');
  expect((await scan(host, ['--controller'])).states).toEqual({ [`${id}/data`]: 'Reported NodeDeleted' });

  const file = host.file('replies.json');
  const replay = await host.start('replay', ['node', join(PROJECT, 'test/lab/replay.js'), file, host.env.NOMAD_ADDR]);
  const options = { env: { NOMAD_ADDR: 'http://127.0.0.1:4747' } };
  const detach = `/v1/volume/csi/data/detach?node=${nomad.nodeId}&namespace=default`;
  for (const asking of [[`${id}/data`], ['--collect', 'default,csi-claim']]) {
    host.write(file, JSON.stringify({ ...recorded, [detach]: { [paths[0]]: [] } }));
    await until('the recording answers', () => host.fetch('http://127.0.0.1:4747/v1/agent/members'));
    const before = replay.log();
    const unasked = await sweep(host, ['--controller'], options);
    expect([unasked.status, unasked.states, replay.log()]).toEqual([
      0,
      { [`${id}/data`]: 'Reported NodeDeleted' },
      before,
    ]);
    const asked = await sweep(host, ['--controller', ...asking], options);
    expect([asked.states, replay.log()]).toEqual([
      { [`${id}/data`]: 'Collected NodeDeleted' },
      `${before}DELETE ${detach}\n`,
    ]);
  }
  expect(readFileSync(host.file('allocgc/controller/audit.log'), 'utf8')).toContain('"step":"detach"');

  host.write(file, JSON.stringify(recorded));
  const refused = await sweep(host, ['--controller', `${id}/data`], options);
  expect(refused.of(`${id}/data`)).toMatchObject({
    phase: 'Failed',
    message: expect.stringContaining('this release of Nomad fails every detach'),
  });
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

scenario('a VolumeAttachment of a deleted node is reported, and no approval touches it', async (lab) => {
  const cluster = await reportingCluster(lab);
  const objects = new Objects(cluster);
  for (const name of ['stays', 'goes']) {
    await cluster.apply(
      { apiVersion: 'v1', kind: 'Node', metadata: { name } },
      {
        apiVersion: 'storage.k8s.io/v1',
        kind: 'VolumeAttachment',
        metadata: { name, finalizers: ['external-attacher/lab'] },
        spec: { attacher: 'lab.allocgc.dev', nodeName: name, source: { persistentVolumeName: 'data' } },
      },
    );
  }
  const attachments = () => cluster.kubectl('get', 'volumeattachments', '-o', 'json');
  const before = await attachments();
  const kubeconfig = await kubeconfigOf(cluster, 'allocgc-controller', 'allocgc');
  const controller = await startController(cluster.host, [...EAGER, '--kubeconfig', kubeconfig]);
  await objects.report('allocgc-controller', ({ status }) => status.conditions[0].status === 'True');
  expect(await objects.leaks()).toEqual([]);

  await cluster.kubectl('delete', 'node', 'goes');
  const { uid } = JSON.parse(before).items[0].metadata;
  const finding = await objects.leak(uid, 'Reported StrandedAttachment');
  await objects.say(finding, { approved: true });
  await objects.leak(uid, 'Reported StrandedAttachment', ({ spec }) => !spec.approved);
  await controller.passes(4);
  expect([await attachments(), (await objects.leaks()).length]).toEqual([before, 1]);
  const patch = ['patch', 'leak', finding.metadata.name, '--type=merge', '-p', '{"spec":{"approved":true}}'];
  await expect(cluster.kubectl('--kubeconfig', kubeconfig, ...patch)).rejects.toThrow('only an operator');
});
