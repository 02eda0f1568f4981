// This uses today's CNI plugins on both stacks, because Debian 12's have no nftables backends.
import { rmSync } from 'node:fs';
import { expect } from '@jest/globals';
import { scan, sweep } from '../../lab/allocgc.ts';
import { attach } from '../../lab/cni.ts';
import { startFirewalld } from '../../lab/firewalld.ts';
import { scenario } from '../../lab/scenario.ts';

const DUAL = { bridge: 'dual0', subnets: ['10.90.0.0/24', 'fd00:90::/64'] };

scenario(
  "native nftables rules go, and firewalld's leftover sources are reported, but none in use or of another subnet",
  async (lab) => {
    const { host } = await lab.node();
    const firewallCmd = await startFirewalld(host);
    await firewallCmd('--zone=trusted', '--add-source=10.77.0.200/32', '--add-source=10.90.0.128/25');
    const network = { ...DUAL, name: 'dual', nftables: true, firewalld: true };
    const dead = await attach(host, network);
    await attach(host, { ...network, id: 'live' });
    const sources = await firewallCmd('--zone=trusted', '--list-sources');
    expect(sources).toContain(`${dead.addresses[0]}/32`);
    expect((await scan(host)).states).toEqual({ [dead.id]: 'Suspected Forgotten' });

    const hasRules = async (id: string) =>
      (await host.run(['nft', 'list', 'table', 'inet', 'cni_plugins_masquerade'])).includes(`id: ${id}`);
    expect([await hasRules(dead.id), await hasRules('live')]).toEqual([true, true]);
    expect((await sweep(host)).status).toBe(0);
    expect([await hasRules(dead.id), await hasRules('live')]).toEqual([false, true]);
    // Without any CNI result, the pool and the bridge's route still show the subnet.
    rmSync(host.at('/var/lib/cni/results/dual-live-eth0'));
    const found = await scan(host);
    const reported = dead.addresses.map((address) => [`firewalld-${address}`, 'Reported LeftoverSource']);
    expect([found.status, found.states]).toEqual([0, Object.fromEntries(reported)]);
    expect((await sweep(host)).status).toBe(0);
    expect(await firewallCmd('--zone=trusted', '--list-sources')).toBe(sources);

    for (const { status } of found.leaks)
      await firewallCmd(.../`firewall-cmd (.*)`/.exec(status.message)![1].split(' '));
    expect((await scan(host)).states).toEqual({});
  },
);
