import { expect } from '@jest/globals';
import { expectNetworks, makeNetworks } from '../../bench/networks.ts';
import { sweep } from '../../lab/allocgc.ts';
import { kindsLeft } from '../../lab/inventory.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario('among many namespaces that go together, one that is held open stays, and keeps its lease', async (lab) => {
  const { host } = await lab.node();
  const networks = await makeNetworks(host, 80, 'nftables');
  const { id } = networks[40];
  const opener = await host.start('opener', ['sh', '-c', `exec 3</run/netns/${id}; echo open; exec sleep infinity`]);
  await until('it is open', () => opener.log());

  const first = await sweep(host);
  expect([first.status, first.of(id).phase]).toEqual([2, 'Failed']);
  expect(first.leaks.filter(({ status }) => status.phase === 'Collected')).toHaveLength(79);
  expect(await kindsLeft(host, id)).toEqual(['leases', 'caches', 'namespaces']);

  await opener.stop('TERM');
  expect((await sweep(host)).status).toBe(0);
  await expectNetworks(host, 0, 'nftables');
});
