// These use today's CNI plugins on both stacks, because Debian 12's have no nftables backends.
import { readFileSync, rmSync, symlinkSync } from 'node:fs';
import { expect } from '@jest/globals';
import { Agent, allocgc, scan, sweep } from '../../lab/allocgc.ts';
import { attach, pluginsOf } from '../../lab/cni.ts';
import { kindsLeft } from '../../lab/inventory.ts';
import { Kubernetes, POD_NETWORK, webPod } from '../../lab/kubernetes.ts';
import type { LabHost } from '../../lab/lab-host.ts';
import { scenario } from '../../lab/scenario.ts';
import { TODAYS_CNI } from '../../lab/stack.ts';
import { until } from '../../lab/wait.ts';

const DUAL = { bridge: 'dual0', subnets: ['10.90.0.0/24', 'fd00:90::/64'], nftables: true };
const NFT = '/usr/sbin/nft';

/** Every table with its handles, and without its counters. */
const ruleset = async (host: LabHost) =>
  (await host.run([NFT, '--handle', '--stateless', 'list', 'ruleset'])).split('\n');
const naming = async (host: LabHost, text: string) => (await ruleset(host)).filter((line) => line.includes(text));

scenario(
  'native nftables rules go, the port reaches the replacement in both families, and no other line changes',
  async (lab) => {
    const { host, nomad } = await lab.node();
    // The long name makes the bridge plugin cut the ID from its comment.
    const name = 'a-network-whose-name-leaves-no-room-for-a-whole-id';
    const plugins = pluginsOf(DUAL).map((plugin) => ({ ...plugin, type: `today-${plugin.type}` }));
    for (const { type } of pluginsOf(DUAL)) symlinkSync(`${TODAYS_CNI}/${type}`, host.file(`bin/today-${type}`));
    host.write(host.file('cni.d/dual.conflist'), JSON.stringify({ cniVersion: '0.4.0', name, plugins }));
    await host.run(['ip', 'address', 'add', 'fd00:77::1/64', 'dev', 'eth0', 'nodad']);
    await nomad.client.stop();
    await nomad.startClient();
    const old = await nomad.runWeb('web', 8080, { network: `cni/${name}` });
    const answers = async () => [await host.answer(8080), await host.fetch('http://[fd00:77::1]:8080/')];
    await until('it answers in both families', async () => (await answers()).every((id) => id === old));

    await nomad.failRestore(old);
    const heir = await nomad.awaitAllocation('web', 'running', old);
    const mine = `add table inet mine; add chain inet mine hostports; add rule inet mine hostports accept comment "${old}"`;
    await host.run([NFT, `${mine}; add rule ip cni_hostport hostports tcp dport 22 accept comment "${old}"`]);
    expect(await answers()).toEqual([undefined, undefined]);
    const leak = (await scan(host)).of(old);
    expect(leak.message).toContain('port 8080 still leads to');
    expect(
      leak.resources.filter(({ kind }) => kind === 'nftables').map(({ id }) => id.split('/', 2).join(' ')),
    ).toEqual(['ip cni_hostport', 'ip6 cni_hostport', 'inet cni_plugins_masquerade']);
    expect((await allocgc(host, ['doctor'])).stdout).toMatch(/ok +nftables +ip cni_hostport, ip6/);

    const before = await ruleset(host);
    const isOld = (line: string) => /(10\.90\.0\.2|fd00:90::2)\b/.test(line);
    const withoutKind = await sweep(host, ['--collect', 'container,process,mount,iptables,netns,cni-cache,ip-lease']);
    expect([withoutKind.status, withoutKind.of(old).phase]).toEqual([2, 'Held']);
    expect(await kindsLeft(host, old)).toEqual(expect.arrayContaining(['leases', 'caches']));

    expect((await sweep(host)).status).toBe(0);
    await until('the replacement answers in both families', async () => (await answers()).every((id) => id === heir));
    expect(before.filter((line) => isOld(line) && line.includes('comment'))).toHaveLength(9);
    expect(await ruleset(host)).toEqual(before.filter((line) => !isOld(line)));
    expect(await kindsLeft(host, old)).toEqual([]);
  },
);

scenario(
  'native rules keep their lease without nft, are finished after a crash, and cost nothing where there are none',
  async (lab) => {
    const { host } = await lab.node();
    const calls = host.write(host.file('nft.calls'), '');
    const nft = (script: string) => host.write(host.file('bin/nft'), `#!/bin/sh\n${script}\nexec ${NFT} "$@"\n`, 0o755);
    nft(`echo "$*" >>${calls}`);
    await attach(host, { id: 'plain' });
    const agent = await Agent.start(host, ['--interval', '1s']);
    const first = readFileSync(calls, 'utf8');
    await agent.passes(3);
    expect(first).toContain('list table ip cni_hostport');
    expect(readFileSync(calls, 'utf8')).toBe(first);

    const network = { ...DUAL, name: 'dual', ports: [{ hostPort: 5353, protocol: 'udp' }] };
    const dead = await attach(host, network);
    await until('the agent finds the new tables', () => agent.metric('leaked_resources', 'kind="nftables"'));
    await agent.daemon.stop();
    await attach(host, { ...network, id: 'heir' });
    const listen = `dgram.createSocket('udp4').on('message', () => console.log('got')).bind(80)`;
    const heir = await host.start('heir', ['ip', 'netns', 'exec', 'heir', 'node', '-e', listen]);
    const send = `const s = dgram.createSocket('udp4'); setInterval(() => s.send('x', 5353, '${host.ip}'), 100)`;
    await host.start('sender', ['node', '-e', send]);
    const flows = () => host.run(['conntrack', '-L', '-p', 'udp', '--reply-src', dead.addresses[0]]);
    await until('the flow is tracked to the dead address', flows);

    // A copy of /usr/sbin without nft, for this host alone.
    rmSync(host.file('bin/nft'));
    await host.run(['sh', '-ec', 'cp -a /usr/sbin /run/sbin; rm /run/sbin/nft; mount --bind /run/sbin /usr/sbin']);
    const blocked = await sweep(host);
    expect([blocked.status, blocked.of(dead.id).phase]).toEqual([2, 'Failed']);
    expect(blocked.of(dead.id).message).toContain('nft is not installed');
    expect(await kindsLeft(host, dead.id)).toEqual(['leases', 'caches', 'namespaces']);
    expect((await allocgc(host, ['doctor'])).stdout).toMatch(/failed +nftables +2 workloads/);
    await host.run(['umount', '--lazy', '/usr/sbin']);
    // Whatever flow the step's iptables half has deleted, the rules have made again.
    await until('the flow is tracked to the dead address', flows);
    expect(heir.log()).toBe('');

    // allocgc dies right after its first transaction.
    nft(`[ "$2" = list ] || { ${NFT} "$@"; kill -KILL $PPID; exit; }`);
    expect((await allocgc(host, ['sweep', dead.id])).stdout).toBe('');
    const left = await naming(host, dead.id);
    expect([left.length, left.filter((line) => / continue comment /.test(line)).length]).toEqual([4, 4]);
    expect(await flows()).not.toBe('');

    rmSync(host.file('bin/nft'));
    expect((await sweep(host)).status).toBe(0);
    await until('the heir gets datagrams', () => heir.log().includes('got'));
    expect([await flows(), await naming(host, dead.id), await kindsLeft(host, dead.id)]).toEqual(['', [], []]);
  },
);

scenario("a vanished sandbox's native rules go, and a pod that has lost its own is a finding", async (lab) => {
  const host = await lab.host();
  const cluster = await Kubernetes.startNode(host, await lab.host(), false, { nftables: true });
  const network = { ...POD_NETWORK, nftables: true };
  const gone = await attach(host, { ...network, id: 'c0de'.repeat(16), ports: [{ hostPort: 8080 }] });
  await host.run(['ip', 'netns', 'delete', gone.id]);
  const uid = await cluster.place(webPod('web', 8080));
  await cluster.kubectl('wait', '--for=condition=Ready', '--timeout=180s', 'pod/web');
  expect(await host.answer(8080)).toBeUndefined();
  const found = await scan(host);
  expect(found.states).toEqual({ [`sandbox-${gone.id}`]: 'Suspected Unused' });
  expect(found.of(`sandbox-${gone.id}`).message).toContain('port 8080 still leads to');

  expect((await sweep(host)).status).toBe(0);
  await until('the pod answers', async () => (await host.answer(8080)) === 'web');
  expect([await naming(host, gone.id), await kindsLeft(host, gone.id)]).toEqual([[], []]);

  await host.run([NFT, 'flush chain ip cni_hostport hostports']);
  expect((await scan(host)).states).toEqual({ [uid]: 'Reported BrokenNetwork' });
});
