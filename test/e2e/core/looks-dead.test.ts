import { expect } from '@jest/globals';
import { Agent, audit, sweep } from '../../lab/allocgc.ts';
import { inventory, kindsLeft } from '../../lab/inventory.ts';
import { seconds } from '../../lab/jobs.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario('an allocation that is purged during its shutdown delay is left to the client', async (lab) => {
  const { host, nomad } = await lab.node();
  const id = await nomad.runWeb('web', 8080, { task: { ShutdownDelay: seconds(25) } });
  const agent = await Agent.start(host);
  await nomad.stopJob('web', true);
  await nomad.forget(id);

  expect((await agent.sees(id, 'Reported Supervised')).message).toContain('the Nomad client still supervises it');
  expect((await sweep(host, [id])).status).toBe(0);
  await agent.passes(5);
  expect(await host.answer(8080)).toBe(id);
  expect(audit(host)).toEqual([]);
  await until('the client has cleared up', async () => (await kindsLeft(host, id)).length === 0);
  expect(audit(host).filter(({ action }) => action === 'signal')).toEqual([]);
});

scenario(
  'the only copy of a failed system job is Held, also after its record has gone, until sweep names it',
  async (lab) => {
    // Only on 1.5.0 does a failed allocation go on serving.
    const { host, nomad } = await lab.node({ version: '1.5.0' });
    const id = await nomad.runWeb('web', 8080, { job: { Type: 'system' } });
    const agent = await Agent.start(host);
    await nomad.failRestore(id);
    expect((await agent.sees(id, 'Held Terminated')).message).toContain('nothing has replaced it');
    const whole = await inventory(host, id);

    await nomad.stopJob('web', true);
    await nomad.forget(id);
    expect((await agent.sees(id, 'Held Forgotten')).message).toContain('nothing has replaced it');
    expect((await sweep(host)).status).toBe(2);
    await agent.passes(4);
    expect(await inventory(host, id)).toEqual(whole);
    expect(await host.answer(8080)).toBe(id);

    expect((await sweep(host, [id])).status).toBe(0);
    expect(await kindsLeft(host, id)).toEqual([]);
    expect(audit(host).every(({ approved }) => approved)).toBe(true);
  },
);
