import { readFileSync, writeFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { Agent, audit } from '../../lab/allocgc.ts';
import { Plugin, published, withVolume } from '../../lab/csi.ts';
import { firewall, inventory, kindsLeft, mountsNaming, processesRunning } from '../../lab/inventory.ts';
import { SURVIVES } from '../../lab/jobs.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario(
  'a purged Nomad node ends up clean, plugin last, although the agent is killed and the leader lost meanwhile',
  async (lab) => {
    const { host, nomad } = await lab.cluster();
    const plugin = await Plugin.start(nomad);
    const data = await plugin.addVolume('db');
    writeFileSync(`${data}/file`, 'precious');
    const id = await nomad.runWeb('web', 8080, withVolume('db'));
    const [survivor, ...others] = nomad.serverHosts;
    host.env.NOMAD_ADDR = `http://${survivor.ip}:4646`;
    const flags = ['--mode', 'enforce', '--grace', '20s', '--interval', '1s'];
    const first = await Agent.start(host, flags);

    await nomad.client.stop('KILL');
    await nomad.api('POST', `/v1/node/${nomad.nodeId}/purge`);
    const { firstSeen } = await first.sees(id, 'Suspected NodeDeleted');
    await first.sees(plugin.allocation, 'Suspected NodeDeleted');
    await nomad.forget(id);
    await first.daemon.stop('KILL');
    for (const other of others) await nomad.servers.get(other)!.stop('KILL');

    // Far longer than the grace, and none of it counts.
    const agent = await Agent.start(host, flags);
    await until('it is blind', () => agent.metric('blind', 'reason="NoLeader"'));
    await until('the grace would be over', () => Date.now() - Date.parse(firstSeen) > 30_000);
    expect([audit(host), await host.answer(8080), await plugin.mounts()]).toEqual([
      [],
      id,
      [published(id, 'db'), plugin.staged('db')],
    ]);

    for (const other of others) await nomad.startServer(other);
    expect((await agent.sees(id, 'Collected NodeDeleted')).firstSeen).toBe(firstSeen);
    await agent.sees(plugin.allocation, 'Collected NodeDeleted');
    const steps = audit(host).map(({ owner, step }) => `${owner.id === id ? 'web' : 'plugin'} ${step}`);
    expect(steps.indexOf('plugin stop')).toBeGreaterThan(steps.indexOf('web unstage'));
    expect(plugin.releases()).toEqual([
      `NodeUnpublishVolume ext-db ${published(id, 'db')}`,
      `NodeUnstageVolume ext-db ${plugin.staged('db')}`,
    ]);
    expect([
      await kindsLeft(host, id),
      await mountsNaming(host, nomad.dataDir),
      await processesRunning(host, 'nomad (logmon|exec|docker)|csi-plugin'),
    ]).toEqual([[], [], []]);
    expect(readFileSync(`${data}/file`, 'utf8')).toBe('precious');
  },
);

scenario('a Nomad client that is cut off, and returns within max_client_disconnect, keeps everything', async (lab) => {
  const { host, nomad } = await lab.node();
  const id = await nomad.runWeb('web', 8080, { group: SURVIVES });
  const before = [await inventory(host, id), await firewall(host)];
  const agent = await Agent.start(host);
  const cut = ['OUTPUT', '-p', 'tcp', '--dport', '4647', '-j', 'DROP'];
  await host.run(['iptables', '-I', ...cut]);
  await nomad.awaitAllocation('web', 'unknown');
  await agent.passes(6);
  expect((await agent.leaks()).states).toEqual({});

  await host.run(['iptables', '-D', ...cut]);
  await until('it has returned', async () => (await nomad.allocation(id)).ClientStatus === 'running', 150);
  await agent.passes(4);
  expect([await inventory(host, id), await firewall(host)]).toEqual(before);
  expect([await host.answer(8080), audit(host)]).toEqual([id, []]);
});
