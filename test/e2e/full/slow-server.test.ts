import { expect } from '@jest/globals';
import { Agent } from '../../lab/allocgc.ts';
import { attach } from '../../lab/cni.ts';
import { firewall, kindsLeft } from '../../lab/inventory.ts';
import { PROJECT } from '../../lab/lab-host.ts';
import { watchLock } from '../../lab/lock-watch.ts';
import { scenario } from '../../lab/scenario.ts';
import { sleep, until } from '../../lab/wait.ts';

const PROXY = 'http://127.0.0.1:4848';
const REPLY_S = 4;

scenario('while each reply takes 4 s, leaks go, and new workloads get their addresses without waiting', async (lab) => {
  const { host, nomad } = await lab.node();
  const leaks = [await attach(host, { ports: [{ hostPort: 8081 }] }), await attach(host)];
  const left = async () => (await Promise.all(leaks.map(({ id }) => kindsLeft(host, id)))).flat();
  expect(await left()).toEqual(expect.arrayContaining(['rules', 'leases']));
  await host.start('proxy', ['node', `${PROJECT}test/lab/slow-proxy.js`, host.env.NOMAD_ADDR, String(REPLY_S * 1000)]);
  await until('the proxy answers', () => host.fetch(`${PROXY}/v1/status/leader`));

  const longestWait = await watchLock(host, `${nomad.leaseDir}/lock`);
  const agent = await Agent.start(host, undefined, { env: { NOMAD_ADDR: PROXY } });
  let collecting = true;
  const collected = Promise.all(leaks.map(({ id }) => agent.sees(id, 'Collected Forgotten', 180))).finally(
    () => (collecting = false),
  );
  // Their IDs are not Nomad's, so they are another program's workloads on the same network.
  const added: string[] = [];
  while (collecting) {
    added.push(...(await attach(host, { id: `new-${added.length}` })).addresses);
    await sleep(1000);
  }
  await collected;

  expect(await left()).toEqual([]);
  expect(await agent.metric('reconcile_duration_seconds_sum')).toBeGreaterThan(2 * REPLY_S);
  expect(await longestWait()).toBeLessThan(REPLY_S / 2);
  const rules = await firewall(host);
  const isWhole = (address: string) =>
    host.exists(`${nomad.leaseDir}/${address}`) &&
    rules.filter((rule) => rule.includes('-A CNI-FORWARD') && rule.includes(` ${address}/32 `)).length === 2;
  expect([added.length > 0, added.filter((address) => !isWhole(address))]).toEqual([true, []]);
});
