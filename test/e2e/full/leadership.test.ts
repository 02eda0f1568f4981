import { expect } from '@jest/globals';
import { Agent, audit, scan } from '../../lab/allocgc.ts';
import { attach } from '../../lab/cni.ts';
import { inventory } from '../../lab/inventory.ts';
import { seconds } from '../../lab/jobs.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario(
  'with the leader killed again and again while jobs start and stop, no live allocation is touched',
  async (lab) => {
    const { host, nomad } = await lab.cluster();
    const steady = await nomad.runWeb('steady', 8080);
    const whole = await inventory(host, steady);
    const agent = await Agent.start(host);
    const planted = [];

    for (let round = 0; round < 5; round++) {
      const port = 9000 + round;
      const leader = await nomad.leader();
      const starting = until('the job runs', () =>
        nomad.runWeb(`job${round}`, port, { task: { ShutdownDelay: seconds(4) } }),
      );
      await nomad.servers.get(leader)!.stop('KILL');
      planted.push((await attach(host)).id);
      const id = await starting;
      await nomad.startServer(leader);
      await until('it is purged', () => nomad.stopJob(`job${round}`, true).then(() => true));
      if (round % 2 === 0) await nomad.forget(id);
      expect(await host.answer(8080)).toBe(steady);
    }

    // The agent was at work throughout, and worked on nothing but the leaks that the test planted.
    for (const id of planted) await agent.sees(id, 'Collected Forgotten');
    await agent.passes(8);
    expect(new Set(audit(host).map(({ owner }) => owner.id))).toEqual(new Set(planted));
    expect(await inventory(host, steady)).toEqual(whole);
  },
  8,
);

scenario('without a leader, passes are blind and say so, and the agent recovers', async (lab) => {
  const { host, nomad } = await lab.cluster();
  const [survivor, ...others] = nomad.serverHosts;
  host.env.NOMAD_ADDR = `http://${survivor.ip}:4646`;
  const agent = await Agent.start(host);
  for (const other of others) await nomad.servers.get(other)!.stop('KILL');
  await until('it is blind', () => agent.metric('blind', 'reason="NoLeader"'));

  const { id } = await attach(host);
  const blind = await scan(host);
  expect([blind.status, blind.states]).toEqual([1, { [id]: 'Reported Unknown' }]);
  expect(blind.stderr).toContain('the Nomad servers have no leader');
  await agent.passes(2);
  expect(audit(host)).toEqual([]);

  for (const other of others) await nomad.startServer(other);
  await agent.sees(id, 'Collected Forgotten');
});
