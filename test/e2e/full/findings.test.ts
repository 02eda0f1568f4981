import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { Agent, audit, EAGER, sweep } from '../../lab/allocgc.ts';
import { inventory, processesRunning } from '../../lab/inventory.ts';
import { dockerTask, PRESTART, seconds, SIDECAR } from '../../lab/jobs.ts';
import { PROJECT } from '../../lab/lab-host.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario('an idle helper is ended only when asked, and its task logs again when it is rerun', async (lab) => {
  const { host, nomad } = await lab.node();
  const id = await nomad.runWeb('web', 8080, {
    others: [dockerTask('init', 'echo begun; sleep 5; echo done', PRESTART)],
  });
  const logmons = async () => (await processesRunning(host, 'nomad logmon')).length;
  const finding = await sweep(host);
  expect([finding.status, finding.of(`${id}/init`).phase, await logmons()]).toEqual([0, 'Reported', 2]);
  expect(finding.of(`${id}/init`).message).toContain('`allocgc sweep --collect idle-helper`');

  await Agent.start(host, [...EAGER, '--collect', 'default,idle-helper']);
  const log = () => readFileSync(`${nomad.dataDir}/alloc/${id}/alloc/logs/init.stdout.0`, 'utf8');
  for (const runs of [2, 3]) {
    await until('the idle helper is ended', async () => (await logmons()) === 1);
    if (runs === 3) {
      await nomad.client.stop();
      await nomad.startClient();
    }
    await until('it restarts', () => nomad.cli('alloc', 'restart', '-all-tasks', id).then(() => true));
    // The task outlasts the grace, so its last line shows that its helper was left alone while it ran.
    await until('it logs again', () => log() === 'begun\ndone\n'.repeat(runs));
    await until('it serves again', async () => (await host.answer(8080)) === id);
  }
  expect(new Set(audit(host).map(({ owner }) => owner.id))).toEqual(new Set([`${id}/init`]));
});

scenario('a broken network is reported, and left', async (lab) => {
  const { host, nomad } = await lab.node();
  const soon = { group: { Update: { MinHealthyTime: seconds(1) } } };
  const [cut, rebooted] = [await nomad.runWeb('cut', 8081, soon), await nomad.runWeb('rebooted', 8082, soon)];
  // The finding waits until a record is at rest, and the health check is the last change to it.
  for (const id of [cut, rebooted]) {
    await until('it is healthy', async () => (await nomad.allocation(id)).DeploymentStatus?.Healthy);
  }
  const agent = await Agent.start(host);
  await agent.passes(7);
  expect(await agent.metric('findings', 'reason="BrokenNetwork"')).toBe(0);

  const pid = (await host.run(['docker', 'inspect', '--format', '{{.State.Pid}}', `nomad_init_${cut}`])).trim();
  await host.run(['nsenter', '--target', pid, '--net', 'ip', 'link', 'delete', 'eth0']);
  host.write(`${nomad.leaseDir}/172.26.64.77`, `${rebooted}\r\neth0`);
  expect((await agent.sees(cut, 'Reported BrokenNetwork')).message).toContain(
    `no address; \`nomad alloc stop -namespace default ${cut}\``,
  );
  expect((await agent.sees(rebooted, 'Reported BrokenNetwork')).message).toContain('a lease on 172.26.64.77');
  await agent.passes(4);
  expect([await agent.metric('findings', 'reason="BrokenNetwork"'), await agent.metric('leaks'), audit(host)]).toEqual([
    2,
    0,
    [],
  ]);
});

scenario('a dead leader and a stuck stop are reported, and left, from recorded replies', async (lab) => {
  const { host, nomad } = await lab.node();
  const id = await nomad.runWeb('web', 8080, { others: [dockerTask('shipper', undefined, SIDECAR)] });
  const whole = await inventory(host, id);
  const paths = ['/v1/agent/members', `/v1/node/${nomad.nodeId}`];
  const recorded = Object.fromEntries(
    await Promise.all(paths.map(async (path) => [path, await nomad.api('GET', path)])),
  );
  const record = await nomad.api('GET', `/v1/allocation/${id}`);
  const replay = (change: object, ageMinutes: number) => {
    const edited = { ...record, ...change, ModifyTime: (Date.now() - ageMinutes * 60_000) * 1e6 };
    host.write(
      host.file('replies.json'),
      JSON.stringify({ ...recorded, [`/v1/node/${nomad.nodeId}/allocations`]: [edited] }),
    );
    return sweep(host, [id], { env: { NOMAD_ADDR: 'http://127.0.0.1:4747' } });
  };
  host.write(host.file('replies.json'), JSON.stringify(recorded));
  await host.start('replay', ['node', join(PROJECT, 'test/lab/replay.js'), host.file('replies.json')]);
  await until('the recording answers', () => host.fetch('http://127.0.0.1:4747/v1/agent/members'));

  const cases = [
    ['DeadLeader', { TaskStates: { ...record.TaskStates, httpd: { State: 'dead' } } }, 'nomad alloc stop'],
    ['StuckStopping', { DesiredStatus: 'stop' }, 'nomad alloc status'],
  ] as const;
  for (const [reason, change, command] of cases) {
    expect((await replay(change, 0)).states).toEqual({});
    const found = await replay(change, 10);
    expect([found.status, found.states]).toEqual([0, { [id]: `Reported ${reason}` }]);
    expect(found.of(id).message).toContain(command);
  }
  expect([await inventory(host, id), audit(host)]).toEqual([whole, []]);
});
