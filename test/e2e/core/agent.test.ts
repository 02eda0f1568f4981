import { expect } from '@jest/globals';
import { Agent, audit, scan } from '../../lab/allocgc.ts';
import { inventory, kindsLeft } from '../../lab/inventory.ts';
import { seconds, webJob } from '../../lab/jobs.ts';
import { VERSIONS } from '../../lab/nomad.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

for (const version of VERSIONS) {
  scenario(
    `run reports a failed restore in report mode, and heals it in enforce mode, on Nomad ${version}`,
    async (lab) => {
      const { host, nomad } = await lab.node({ version });
      const containers = version === '1.5.0' ? 2 : 0;
      const old = await nomad.runWeb('web', 8080);
      const reporter = await Agent.start(host, ['--grace', '1s', '--interval', '1s']);
      expect(await reporter.metric('leaks')).toBe(0);
      expect(await reporter.get('/readyz')).toBe('ok');

      await nomad.failRestore(old);
      const replacement = await nomad.awaitAllocation('web', 'running', old);
      await reporter.sees(old, 'Confirmed Terminated');
      const leaked = await inventory(host, old);
      await reporter.passes(3);
      expect(await reporter.metric('leaks', 'phase="Confirmed"', 'reason="Terminated"')).toBe(1);
      expect((await reporter.metric('leaked_resources', 'kind="container"')) ?? 0).toBe(containers);
      expect(await reporter.metric('leaked_resources', 'kind="ip-lease"')).toBe(1);
      expect(await reporter.metric('shadowed_ports')).toBe(1);
      expect(await reporter.get('/metrics')).not.toContain(old.slice(0, 8));
      expect(
        reporter.logLines().filter(({ owner, phase }) => owner === old && phase === 'Confirmed').length,
      ).toBeLessThan(3);
      expect(await inventory(host, old)).toEqual(leaked);
      expect(await host.answer(8080)).toBe(containers > 0 ? old : undefined);
      expect(audit(host)).toEqual([]);
      expect(await reporter.daemon.stop('TERM')).toBe(0);

      const enforcer = await Agent.start(host, ['--mode', 'enforce']);
      await enforcer.sees(old, 'Collected Terminated');
      expect(await host.answer(8080)).toBe(replacement);
      expect(await kindsLeft(host, old)).toEqual([]);
      expect(await enforcer.metric('leaks')).toBe(0);
      const collected = (kind: string) =>
        enforcer.metric('collected_resources_total', `kind="${kind}"`, 'result="success"');
      expect([(await collected('container')) ?? 0, await collected('ip-lease')]).toEqual([containers, 1]);
    },
  );
}

scenario('a healthy node shows no leak, with a cleanly stopped job and a rolling update under way', async (lab) => {
  const { host, nomad } = await lab.node();
  const stopped = await nomad.runWeb('stopped', 8081);
  const slow = { task: { ShutdownDelay: seconds(10) } };
  const first = await nomad.runWeb('web', 8080, slow);
  const agent = await Agent.start(host);

  await nomad.stopJob('stopped');
  await nomad.submit(webJob('web', 8080, { task: { ...slow.task, Env: { RELEASE: '2' } } }));
  await until('the update is under way', async () => (await nomad.allocation(first)).DesiredStatus === 'stop');
  const during = await scan(host);
  expect(await host.answer(8080)).toBe(first);
  expect(during.states).toEqual({});
  expect(during.stderr).toContain('stopping');
  expect(during.status).toBe(0);

  const second = await nomad.awaitAllocation('web', 'running', first);
  await until('the update ends', async () => (await host.answer(8080)) === second);
  await agent.passes(8);
  expect((await nomad.allocation(stopped)).ClientStatus).toBe('complete');
  expect((await scan(host)).states).toEqual({});
  expect(await agent.metric('leaks')).toBe(0);
  expect(audit(host)).toEqual([]);
});
