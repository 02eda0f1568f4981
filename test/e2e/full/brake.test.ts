import { randomUUID } from 'node:crypto';
import { expect } from '@jest/globals';
import { Agent, audit, sweep } from '../../lab/allocgc.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario('the brake engages on a mass disappearance, and not on hundreds of dead remains', async (lab) => {
  const { host, nomad } = await lab.node();
  const ports = [8081, 8082, 8083, 8084];
  const ids = await Promise.all(ports.map((port) => nomad.runWeb(`web${port}`, port, { others: [] })));

  const remains = Array.from({ length: 300 }, () => randomUUID());
  remains.forEach((id, i) => host.write(`${nomad.leaseDir}/172.26.${70 + (i >> 8)}.${i & 255}`, `${id}\r\neth0`));
  await host.run(['ip', '-batch', '-'], {
    input: remains
      .slice(0, 100)
      .map((id) => `netns add ${id}\n`)
      .join(''),
  });
  const agent = await Agent.start(host);
  expect(await agent.metric('leaks')).toBe(300);
  await until('the remains go', async () => (await agent.metric('leaks')) === 0);
  expect(await host.run(['ls', '/run/netns'])).toBe('');
  expect(await agent.metric('collected_resources_total', 'kind="ip-lease"', 'result="success"')).toBe(300);
  expect(agent.daemon.log()).not.toContain('Brake');

  await nomad.orphan(Object.fromEntries(ports.map((port, i) => [`web${port}`, ids[i]])));
  await until('only the brake holds them', async () =>
    (await agent.leaks()).of(ids[0]).message.includes('the brake is engaged'),
  );
  await agent.passes(5);
  expect(await agent.metric('brake_engaged')).toBe(1);
  expect(await agent.metric('leaks', 'phase="Held"')).toBe(4);
  expect(audit(host).filter(({ owner }) => ids.includes(owner.id))).toEqual([]);

  expect((await sweep(host, [ids[0]])).status).toBe(0);
  await agent.passes(4);
  expect(await Promise.all(ports.map((port) => host.answer(port)))).toEqual([undefined, ...ids.slice(1)]);
});
