import { expect } from '@jest/globals';
import { scan, sweep } from '../../lab/allocgc.ts';
import { attach } from '../../lab/cni.ts';
import { firewall, inventory, kindsLeft, processesRunning, rulesFor } from '../../lab/inventory.ts';
import { scenario } from '../../lab/scenario.ts';

scenario(
  'networks of any name go from both backends, families and lease directories, and nothing else does',
  async (lab) => {
    const { host, nomad } = await lab.node();
    const live = await nomad.runWeb('web', 8080);
    const dual = {
      name: 'my-net.v2',
      bridge: 'dual0',
      subnets: ['10.90.0.0/24', 'fd00:90::/64'],
      dataDir: '/var/run/cni',
    };
    const ports = [{ hostPort: 9000 }, { hostPort: 9000, protocol: 'udp' }];
    const stranger = await attach(host, { ...dual, id: 'c0ffee'.repeat(10), ports: [{ hostPort: 9001 }] });
    const inNft = await attach(host, { ...dual, ports });
    host.useLegacyFirewall();
    const inLegacy = await attach(host, { ...dual, ports });
    await host.run([
      'iptables-nft',
      '-A',
      'NOMAD-ADMIN',
      '-m',
      'comment',
      '--comment',
      `mine, about ${inNft.id}`,
      '-j',
      'RETURN',
    ]);

    const before = {
      live: await inventory(host, live),
      stranger: await inventory(host, stranger.id),
      rules: await firewall(host),
    };
    const found = await scan(host);
    expect(found.states).toEqual({ [inNft.id]: 'Suspected Forgotten', [inLegacy.id]: 'Suspected Forgotten' });
    for (const [{ id }, backend] of [
      [inNft, 'nft'],
      [inLegacy, 'legacy'],
    ] as const) {
      const ids = found.of(id).resources.map((resource) => resource.id);
      expect(ids).toEqual(
        expect.arrayContaining([
          `${backend}/ipv4/my-net.v2/${id}`,
          `${backend}/ipv6/my-net.v2/${id}`,
          `/run/netns/${id}`,
        ]),
      );
    }

    expect((await sweep(host)).status).toBe(0);
    expect(await kindsLeft(host, inLegacy.id)).toEqual([]);
    expect(await inventory(host, inNft.id)).toEqual({ rules: [expect.stringContaining('NOMAD-ADMIN')] });
    for (const address of [...inNft.addresses, ...inLegacy.addresses])
      expect(await rulesFor(host, address)).toEqual([]);
    expect(await inventory(host, live)).toEqual(before.live);
    expect(await inventory(host, stranger.id)).toEqual(before.stranger);
    const shared = (rules: string[]) => rules.filter((rule) => !/CNI-(DN-)?[0-9a-f]{21}|CNI-FORWARD -[sd]/.test(rule));
    expect(shared(await firewall(host))).toEqual(shared(before.rules));
    expect((await firewall(host)).filter((rule) => / :CNI-(DN-)?[0-9a-f]{21}/.test(rule))).toHaveLength(2 + 4);
    expect(host.exists('/run/cni/my-net.v2/lock') && host.exists('/run/cni/my-net.v2/last_reserved_ip.0')).toBe(true);

    // The log helper of the live job's finished task goes only when its kind is named.
    const logmons = () => processesRunning(host, 'nomad logmon');
    expect(await logmons()).toHaveLength(2);
    expect((await sweep(host, ['--collect', 'idle-helper'])).of(`${live}/init`).phase).toBe('Collected');
    expect([(await logmons()).length, await host.answer(8080)]).toEqual([1, live]);
  },
);
