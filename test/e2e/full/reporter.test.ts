import { expect } from '@jest/globals';
import { Agent, allocgc, audit } from '../../lab/allocgc.ts';
import { outsideAgent, reportingCluster } from '../../lab/chart.ts';
import { attach } from '../../lab/cni.ts';
import { kindsLeft } from '../../lab/inventory.ts';
import type { Spec } from '../../lab/jobs.ts';
import type { Lab } from '../../lab/lab.ts';
import type { NomadOptions } from '../../lab/nomad.ts';
import { Objects } from '../../lab/objects.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

async function setUp(lab: Lab, options?: NomadOptions) {
  const cluster = await reportingCluster(lab);
  const { host, nomad } = await lab.node(options);
  const kubeconfig = await outsideAgent(cluster, host.name);
  const flags = ['--grace', '1s', '--interval', '1s', '--kubeconfig', kubeconfig];
  return { cluster, objects: new Objects(cluster), host, nomad, kubeconfig, flags };
}

scenario('objects are capped, come back when edited, expire, and cost only heartbeats at rest', async (lab) => {
  const { cluster, objects, host, nomad, flags, kubeconfig } = await setUp(lab);
  await nomad.runWeb('web', 8080);
  const ids: string[] = [];
  for (let i = 0; i < 5; i++) ids.push((await attach(host)).id);

  const silent = await Agent.start(host, ['--interval', '1s'], { env: { KUBECONFIG: kubeconfig } });
  await silent.passes(3);
  expect([await silent.metric('leaks'), await objects.writes()]).toEqual([5, 0]);
  await silent.daemon.stop('TERM');

  const agent = await Agent.start(host, [...flags, '--max-objects', '3', '--keep-collected', '5s']);
  const report = await objects.report(host.name);
  expect(report.status.counts).toEqual({ leaks: 5, held: 0, resources: 25, findings: 0, unlisted: 2, forgotten: 0 });
  const confirmed = '--selector=allocgc.dev/phase=Confirmed';
  await until('all are confirmed', async () => (await objects.leaks(confirmed)).length === 3);
  await agent.passes(2);
  const [first, ...others] = await objects.leaks();
  const [{ id }, { name }] = [first.spec.owner, first.metadata];
  const before = await objects.writes();
  await agent.passes(8);
  expect([others.length, await objects.writes()]).toEqual([2, before]);

  const edit = JSON.stringify({ status: { phase: 'Collected', message: 'edited' } });
  await cluster.kubectl('patch', 'leak', name, '--subresource=status', '--type=merge', '-p', edit);
  await cluster.kubectl('label', 'leak', name, 'allocgc.dev/node-');
  const mended = await objects.leak(id, 'Confirmed Forgotten', ({ metadata }) => metadata.labels?.['allocgc.dev/node']);
  expect([mended.status, await objects.events(first)]).toEqual([first.status, ['Confirmed']]);
  await cluster.kubectl('delete', 'leaks,nodereports', '--all');
  await objects.leak(id, 'Confirmed Forgotten');
  await objects.report(host.name);
  expect(audit(host)).toEqual([]);
  expect(await cluster.kubectl('explain', 'leak.spec.approved')).toContain('collect the leak now');
  expect(await cluster.kubectl('get', 'lk,nrep', '-o', 'name')).toContain(`nodereport.allocgc.dev/${host.name}`);

  await objects.say(first, { approved: true });
  await objects.leak(id, 'Collected Forgotten');
  await until('it expires', async () => !(await objects.leaks()).some(({ spec }) => spec.owner.id === id));
  await objects.report(host.name, ({ status }) => status.counts.leaks === 4 && status.counts.unlisted === 1);
  await agent.daemon.stop('TERM');

  await Agent.start(host, [...flags, '--max-objects', '0', '--heartbeat', '2s']);
  const { status } = await objects.report(host.name, (one) => one.status.counts.unlisted === 4);
  await objects.report(host.name, (one) => one.status.heartbeat > status.heartbeat);
  await nomad.servers.get(host)!.stop('KILL');
  const blind = await objects.report(host.name, (one) => one.status.conditions[0].status === 'False');
  expect([blind.status.blind[0].reason, blind.status.counts.leaks, await objects.leaks()]).toEqual([
    'Unreachable',
    4,
    [],
  ]);
});

scenario('an approval covers only the verdict on show, a pause beats it, and a failure is an event', async (lab) => {
  // Only on 1.5.0 does a failed allocation go on serving.
  const { cluster, objects, host, nomad, flags } = await setUp(lab, { version: '1.5.0' });
  const only = await nomad.runWeb('web', 8080, { job: { Type: 'system' } });
  const first = await Agent.start(host, flags);
  await nomad.failRestore(only);
  const shown = await objects.leak(only, 'Held Terminated');
  expect(shown.status.releases).toEqual(['OnlyCopy']);

  await first.daemon.stop('TERM');
  await objects.say(shown, { approved: true });
  await nomad.stopJob('web', true);
  await nomad.forget(only);
  const agent = await Agent.start(host, flags, { env: { LAB_FAULT: 'fail before stop' } });
  const lapsed = await objects.leak(only, 'Held Forgotten', ({ spec }) => spec.approved === false);
  await until('the lapse is told', async () => (await objects.events(lapsed)).includes('ApprovalLapsed'));
  expect(await host.answer(8080)).toBe(only);

  const report = await objects.report(host.name);
  await objects.say(report, { paused: true });
  await objects.report(host.name, ({ status }) => status.paused);
  await objects.say(lapsed, { approved: true });
  await objects.leak(
    only,
    'Held Forgotten',
    ({ spec, status }) => !spec.approved && !status.approved && status.message.includes('paused'),
  );
  await cluster.kubectl('delete', 'nodereport', host.name);
  await objects.report(host.name, ({ status, metadata }) => status.paused && metadata.uid !== report.metadata.uid);
  await agent.passes(3);
  expect([await host.answer(8080), audit(host)]).toEqual([only, []]);

  await objects.say(report, { paused: false });
  // An approval that was given during the pause does not outlast it.
  await objects.leak(only, 'Held Forgotten', ({ status }) => status.message.includes('nothing has replaced it'));
  await agent.passes(3);
  expect([await host.answer(8080), audit(host)]).toEqual([only, []]);
  await objects.say(lapsed, { approved: true });
  await objects.leak(only, 'Failed Forgotten');
  await until('the failure is told', async () => (await objects.events(lapsed)).includes('Failed'));
  await allocgc(host, ['hold', only]);
  const held = await objects.leak(only, 'Held Forgotten', ({ spec, status }) => status.hold && !('hold' in spec));
  // The hold made the object anew, and one that no pass has seen yet releases nothing.
  await agent.passes(2);
  await agent.daemon.stop('TERM');
  await objects.say(held, { hold: false, approved: true });
  await Agent.start(host, flags);
  await objects.leak(only, 'Collected Forgotten');
  expect(await kindsLeft(host, only)).toEqual([]);
});

scenario(
  "the admission policy keeps an agent out of an operator's fields, and of other nodes' objects",
  async (lab) => {
    const cluster = await reportingCluster(lab);
    const kubeconfig = await outsideAgent(cluster, 'mine');
    const object = (kind: string, name: string, node: string, spec: Spec = {}, label = node) => ({
      apiVersion: 'allocgc.dev/v1alpha1',
      kind,
      metadata: { name, labels: { 'allocgc.dev/node': label } },
      spec: { node, ...(kind === 'Leak' && { owner: { source: 'nomad', id: name } }), ...spec },
    });
    await cluster.apply(object('Leak', 'theirs', 'other'), object('Leak', 'held', 'mine', { hold: true }));
    const attempt = async (method: string, path: string, body: Spec) => {
      const flags = ['--kubeconfig', kubeconfig, ...(method === 'patch' ? [] : ['--raw'])];
      const args = method === 'patch' ? ['patch', path, '--type=merge', '-p', JSON.stringify(body)] : [method];
      const target = method === 'patch' ? [] : [`/apis/allocgc.dev/v1alpha1/${path}`, '-f', '-'];
      return cluster.kubectlWith(JSON.stringify(body), ...args, ...flags, ...target).then(
        () => 'allowed',
        (error) => /denied request: (.*)/.exec(error.message)?.[1] ?? error.message,
      );
    };
    const [say, own, name] = [/only an operator/, /only the objects of its own node/, /name of its own node/];
    let tries = 0;
    await until('the policy is in force', async () =>
      say.test(await attempt('create', 'leaks', object('Leak', `try-${tries++}`, 'mine', { approved: true }))),
    );

    expect(await attempt('create', 'leaks', object('Leak', 'ours', 'mine', { approved: false }))).toBe('allowed');
    expect(await attempt('create', 'nodereports', object('NodeReport', 'mine', 'mine', { paused: true }))).toMatch(say);
    expect(await attempt('create', 'nodereports', object('NodeReport', 'other', 'mine'))).toMatch(name);
    expect(await attempt('create', 'leaks', object('Leak', 'a', 'other'))).toMatch(own);
    expect(await attempt('create', 'leaks', object('Leak', 'b', 'mine', {}, 'other'))).toMatch(name);
    expect(await attempt('patch', 'leak/ours', { spec: { approved: true } })).toMatch(say);
    expect(await attempt('patch', 'leak/held', { spec: { hold: null } })).toMatch(say);
    expect(await attempt('delete', 'leaks/theirs', {})).toMatch(own);
    const theirs = JSON.parse(await cluster.kubectl('get', 'leak', 'theirs', '-o', 'json'));
    expect(await attempt('replace', 'leaks/theirs/status', { ...theirs, status: { phase: 'Held' } })).toMatch(own);
    expect(await attempt('delete', 'leaks/ours', {})).toBe('allowed');
    await expect(cluster.kubectl('--kubeconfig', kubeconfig, 'get', 'pods')).rejects.toThrow('forbidden');
  },
);
