import { expect } from '@jest/globals';
import { Agent, audit, scan } from '../../lab/allocgc.ts';
import { inventory } from '../../lab/inventory.ts';
import { dockerTask, POSTSTOP, seconds, serve } from '../../lab/jobs.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario('a poststop task runs on after its main task has failed and the record has gone', async (lab) => {
  const { host, nomad } = await lab.node();
  const agent = await Agent.start(host);
  const once = { RestartPolicy: { Attempts: 0, Mode: 'fail' } };
  const Tasks = [dockerTask('main', 'sleep 3; exit 1', once), dockerTask('after', serve(80), POSTSTOP)];
  const id = await nomad.runWeb('web', 8080, { group: { Tasks, ReschedulePolicy: { Attempts: 0, Unlimited: false } } });
  await until('it is failed', async () => (await nomad.allocation(id)).ClientStatus === 'failed');
  await agent.passes(4);
  expect((await scan(host)).stderr).toContain('left alone: 1 stopping');

  await nomad.stopJob('web', true);
  await nomad.forget(id);
  await agent.sees(id, 'Reported Supervised');
  await agent.passes(5);
  expect(await host.answer(8080)).toBe(id);
  expect(audit(host)).toEqual([]);
});

scenario('a task without logs keeps its whole shutdown delay, with a recorded plan or without', async (lab) => {
  const { host, nomad } = await lab.node();
  const task = { ShutdownDelay: seconds(60), LogConfig: { Disabled: true } };
  const id = await nomad.runWeb('web', 8080, { task, others: [] });
  expect((await inventory(host, id)).processes).toBeUndefined();
  const agent = await Agent.start(host);
  await nomad.stopJob('web', true);
  await nomad.forget(id);

  expect((await agent.sees(id, 'Suspected Forgotten')).message).toContain('the client may still be stopping it');
  const planless = await scan(host, ['--state-dir', host.file('empty'), '--grace', '0']);
  expect(planless.states).toEqual({ [id]: 'Held Forgotten' });
  expect(planless.of(id).message).toContain('has no logmon');
  await agent.passes(10);
  expect(await host.answer(8080)).toBe(id);
  expect(audit(host)).toEqual([]);
});

// On 1.11.3 a purge deletes the record at once, so the client never stores that the allocation is to stop.
for (const purge of [false, true]) {
  scenario(
    `a client that was restarted during the shutdown delay of a ${purge ? 'purged' : 'stopped'} job is left to finish it`,
    async (lab) => {
      const { host, nomad } = await lab.node();
      const id = await nomad.runWeb('web', 8080, { task: { ShutdownDelay: seconds(90) }, others: [] });
      await nomad.stopJob('web', purge);
      await until('the delay has begun', () => nomad.client.log().includes('Waiting for shutdown delay'));
      await nomad.client.stop('KILL');
      await nomad.startClient();
      if (!purge) await nomad.stopJob('web', true);
      await nomad.forget(id);

      // It starts only now, so it has no plan to tell it of the delay.
      const agent = await Agent.start(host);
      await agent.sees(id, 'Reported Supervised');
      await agent.passes(10);
      expect(await host.answer(8080)).toBe(id);
      expect(audit(host)).toEqual([]);
    },
  );
}
