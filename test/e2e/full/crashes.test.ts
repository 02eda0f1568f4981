import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { Agent, allocgc, audit, EAGER, scan } from '../../lab/allocgc.ts';
import { attach } from '../../lab/cni.ts';
import { firewall, firewallWithout, inventory, kindsLeft } from '../../lab/inventory.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario('the agent is killed before and after each step in turn, and its next start goes on', async (lab) => {
  const { host, nomad } = await lab.node();
  const id = await nomad.runWeb('web', 8080);
  await nomad.orphan({ web: id });
  const neighbour = await nomad.runWeb('neighbour', 8081);
  const rules = await firewallWithout(host, id);
  await host.run(['ip', 'netns', 'add', id]);
  expect(await kindsLeft(host, id)).toEqual(['containers', 'rules', 'leases', 'caches', 'namespaces', 'processes']);

  const steps = ['stop', 'helper', 'container', 'sandbox', 'rules', 'netns', 'cni-cache', 'lease'];
  for (const [done, step] of steps.entries()) {
    for (const when of ['before', 'after']) {
      const doomed = await Agent.launch(host, EAGER, { env: { LAB_FAULT: `crash ${when} ${step}` } });
      expect(await doomed.exited).not.toBe(0);
      const taken = audit(host)
        .filter(({ owner }) => owner.id === id)
        .map((record) => record.step);
      expect([...new Set(taken)]).toEqual(steps.slice(0, when === 'before' ? done : done + 1));
    }
  }

  await (await Agent.start(host)).sees(id, 'Collected Forgotten');
  expect(await kindsLeft(host, id)).toEqual([]);
  expect(await firewall(host)).toEqual(rules);
  expect(await host.answer(8081)).toBe(neighbour);
});

scenario('SIGTERM ends the agent cleanly, even in a step that hangs, and its next start finishes', async (lab) => {
  const { host } = await lab.node();
  const { id } = await attach(host);
  const stuck = await Agent.start(host, EAGER, { env: { LAB_FAULT: 'hang before netns' } });
  await stuck.sees(id, 'Collecting Forgotten');
  await until('the rules are gone', async () => !(await kindsLeft(host, id)).includes('rules'));
  expect(await stuck.daemon.stop('TERM')).toBe(0);
  expect(stuck.logLines().at(-1)?.msg).toBe('stopped');
  expect(await kindsLeft(host, id)).toEqual(['leases', 'caches', 'namespaces']);

  await (await Agent.start(host)).sees(id, 'Collected Forgotten');
  expect(await kindsLeft(host, id)).toEqual([]);
});

scenario('a damaged ledger is set aside, and nothing goes until an operator answers', async (lab) => {
  const { host } = await lab.node();
  const [precious, ordinary] = [await attach(host), await attach(host)];
  await (await Agent.start(host, [])).daemon.stop('TERM');
  expect((await allocgc(host, ['hold', precious.id])).status).toBe(0);
  const whole = await inventory(host, precious.id);
  const path = host.file('allocgc/ledger.json');
  const damaged = readFileSync(path, 'utf8').slice(0, 300);
  writeFileSync(path, damaged);

  expect((await scan(host)).stderr).toContain('the ledger was damaged');
  expect(readdirSync(host.file('allocgc'))).toEqual(['audit.log', 'bell', 'ledger.json']);
  await (await Agent.start(host)).daemon.stop('KILL');
  const agent = await Agent.start(host);
  await agent.passes(4);
  expect((await agent.sees(precious.id, 'Held Forgotten')).message).toContain('the ledger was damaged');
  const aside = /kept as (\S+damaged-\w+)/.exec(agent.daemon.log())![1];
  expect(readFileSync(aside, 'utf8')).toBe(damaged);
  expect(audit(host)).toEqual([]);

  await allocgc(host, ['hold', precious.id]);
  await allocgc(host, ['resume']);
  await agent.sees(ordinary.id, 'Collected Forgotten');
  expect(await inventory(host, precious.id)).toEqual(whole);
});
