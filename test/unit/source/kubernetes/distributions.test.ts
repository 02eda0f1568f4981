import { mkdirSync, mkdtempSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { poolsConfiguredIn, poolsIn } from '../../../../pkg/collector/ipam/cni-config.ts';
import { ipamCollector } from '../../../../pkg/collector/ipam/ipam.ts';
import { eachFirewall, toolOf } from '../../../../pkg/collector/iptables/firewalls.ts';
import { findBinds } from '../../../../pkg/host/binds.ts';
import { systemClock } from '../../../../pkg/host/clock.ts';
import { flock } from '../../../../pkg/host/flock.ts';
import { type Host, hostAt } from '../../../../pkg/host/host.ts';
import { parseMountTable } from '../../../../pkg/host/mountinfo.ts';
import { withMountsOf } from '../../../../pkg/host/mounts.ts';
import { observe } from '../../../../pkg/reconcile/observe.ts';
import { withBundledTools } from '../../../../pkg/source/kubernetes/bundled-tools.ts';
import { defaultNodeName } from '../../../../pkg/source/kubernetes/node-name.ts';
import { processFacts } from '../../../sim/listed.ts';
import { scratch } from '../../scratch.ts';

const { signal } = new AbortController();

/** A text that begins with an arrow makes a link. */
function hostWith(files: Record<string, string>): Host {
  const root = mkdtempSync(join(scratch, 'host'));
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(root + path), { recursive: true });
    if (text.startsWith('-> ')) symlinkSync(text.slice(3), root + path);
    else writeFileSync(root + path, text);
  }
  return hostAt(root);
}

describe('lease directories', () => {
  const ipam = { type: 'host-local', dataDir: '/ipam' };
  test.each([
    ['a list', { name: 'net', plugins: [{ type: 'ptp', ipam }] }, ['/ipam/net']],
    ["flannel's delegate", { name: 'net', dataDir: '/own', delegate: { ipam: { datadir: '/ipam/' } } }, ['/ipam/net']],
    ["Multus's delegates", { name: 'multus', delegates: [{ name: 'net', ipam }] }, ['/ipam/multus', '/ipam/net']],
    ['another IPAM', { name: 'net', ipam: { ...ipam, type: 'whereabouts' } }, []],
    ['a name that is a path', { name: '../etc', ipam }, []],
  ])('in %s', (_, config, pools) => expect(poolsIn(config)).toEqual(pools));

  test('a file with a byte order mark or behind a link is read, and a broken one is named', () => {
    const host = hostWith({
      '/net.d/10.conflist': `\uFEFF${JSON.stringify({ name: 'a', ipam }, null, 2).replaceAll('\n', '\r\n')}`,
      '/net.d/20.conf': '-> /data/b',
      '/data/b': JSON.stringify({ name: 'b', ipam }),
      '/net.d/30.conf': '{"name":',
      '/net.d/calico-kubeconfig': 'kind: Config',
    });
    const notes: string[] = [];
    expect(poolsConfiguredIn(host, '/net.d', (note) => notes.push(note))).toEqual(['/ipam/a', '/ipam/b']);
    expect(notes).toEqual([expect.stringContaining('/net.d/30.conf')]);
  });

  test('one that was named once is still listed, and its lock is taken', async () => {
    const host = hostWith({ '/ipam/net/10.0.0.2': 'sandbox' });
    const named = ['/ipam/net'];
    const leases = ipamCollector(host, async () => named.splice(0));
    await observe([leases], systemClock);
    expect((await observe([leases], systemClock)).of(leases)).toMatchObject([{ holder: 'sandbox' }]);
    const release = await leases.guard!.acquire(signal);
    await expect(flock(host, '/ipam/net/lock', 0)).rejects.toThrow('another process has held');
    release();
  });
});

describe('firewall tools', () => {
  const [K0S, K3S] = ['/var/lib/k0s/bin', '/var/lib/rancher/k3s/data/current/bin/aux'];
  const linked = (folder: string) => ({
    [`${folder}/xtables-nft-multi`]: '',
    [`${folder}/iptables-save`]: '-> xtables-nft-multi',
  });
  async function saver(files: Record<string, string>, isPreferred?: boolean, output = '') {
    const run = async (program: string, args: readonly string[]) => output || [program, ...args].join(' ');
    const tools = withBundledTools({ ...hostWith(files), run }, () => ({ folder: K0S, isPreferred }));
    const [first] = await eachFirewall(tools, signal, (firewall) => toolOf(firewall, 'save'));
    return first && tools.run(first[0], first.slice(1));
  }

  test("the bundle's are used where the host has none, or where the CNI plugins use them", async () => {
    const both = { ...linked(K0S), ...linked('/usr/sbin') };
    expect([await saver(linked(K0S)), await saver(both, true), await saver(both, false)]).toEqual([
      `${K0S}/iptables-save`,
      `${K0S}/iptables-save`,
      'iptables-save',
    ]);
  });

  test("k3s's script for choosing a backend is never run", async () => {
    const files = { ...linked(K3S), [`${K3S}/iptables-save`]: '-> detect.sh', [`${K3S}/detect.sh`]: '' };
    expect(await saver(files)).toBe(`${K3S}/xtables-nft-multi iptables-save`);
  });

  test('rules that no tool can read are an error', async () => {
    const modules = (users: number) => ({ '/proc/modules': `nft_compat 20480 ${users} - Live 0x0\n` });
    await expect(saver(modules(7))).rejects.toThrow('the kernel has iptables rules');
    await expect(saver({ '/usr/sbin/nft': '' }, false, 'jump CNI-HOSTPORT-DNAT')).rejects.toThrow('CNI-HOSTPORT-DNAT');
    await expect(eachFirewall(hostWith(modules(0)), signal, ({ name }) => name)).resolves.not.toContain('nft/ipv4');
  });
});

describe("the kubelet's own mount namespace", () => {
  /** Each line is "ID PARENT DEVICE ROOT POINT". */
  const table = (...lines: string[]) => parseMountTable(lines.map((line) => `${line} rw - ext4 none rw\n`).join(''));
  const VOLUME = '/var/lib/kubelet/pods/a/volume';
  const HOST = table('1 0 8:1 / /', '2 1 8:2 / /var');
  const KUBENS = table('11 10 8:1 / /', '12 11 8:2 / /var', `13 12 8:16 / ${VOLUME}`);
  const namespace = { inode: 'mnt:[7]' };

  test("its mounts are added to the host's, and copies are not", () => {
    expect(withMountsOf(HOST, namespace, KUBENS)).toMatchObject([...HOST, { point: VOLUME, namespace }]);
  });

  test("of a container's mounts, only those below the kubelet's root are added", () => {
    const box = table('11 10 0:50 / /', '12 11 8:2 /lib/kubelet /var/lib/kubelet', `13 12 8:16 / ${VOLUME}`);
    const all = withMountsOf(HOST, { ...namespace, below: '/var/lib/kubelet' }, box);
    expect(all.map(({ point }) => point)).toEqual(['/', '/var', VOLUME]);
  });

  test('the kubelet is no user of its mounts, and a container is', () => {
    const binds = findBinds(withMountsOf(HOST, namespace, KUBENS), [
      { processes: [processFacts(7, 0, '/usr/bin/kubelet')], mounts: KUBENS },
      { processes: [processFacts(8, 0, '/bin/app')], mounts: table('21 20 0:50 / /', '22 21 8:16 / /data') },
    ]);
    expect(binds.usersOf(VOLUME).map(({ pid }) => pid)).toEqual([8]);
  });
});

test.each([
  ["the kubelet's", { nodeName: 'ip-1' }, undefined, 'ip-1'],
  ['the host name, when the ledger has that', { nodeName: 'ip-1' }, 'host', 'host'],
  ["the ledger's, while no kubelet runs", undefined, 'ip-1', 'ip-1'],
  ['the host name, when the kubelet uses that', {}, 'ip-1', 'host'],
])("the Node's name is %s", (_, kubelet, stored, name) => {
  expect(defaultNodeName('host', kubelet, stored && `cluster 1 as node ${stored}`)).toBe(name);
});
