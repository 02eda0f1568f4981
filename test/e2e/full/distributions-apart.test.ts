import { randomBytes, randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect } from '@jest/globals';
import { addChains, addElements } from '../../lab/crio-rules.ts';
import { OPENSHIFT, TALOS } from '../../lab/distributions.ts';
import { PROJECT, script } from '../../lab/lab-host.ts';
import { IN_KUBENS, LaidOutNode, sharedCluster } from '../../lab/laid-out.ts';
import { container, overlay } from '../../lab/own-files.ts';
import { scenario } from '../../lab/scenario.ts';

const volumeOf = (uid: string) => `/var/lib/kubelet/pods/${uid}/volumes/kubernetes.io~empty-dir/cache`;
const hostsMounts = ({ host }: LaidOutNode) => readFileSync(host.at('/proc/1/mountinfo'), 'utf8');

/** Deletes the live pod behind a kubelet that is frozen or dead, and approves its removal. */
async function sweepDeletedPod(node: LaidOutNode, signal: 'STOP' | 'KILL'): Promise<void> {
  const { name, uid } = node.pod;
  await node.kubelet.signal(signal);
  await node.cluster.kubectl('delete', 'pod', name, '--force', '--grace-period=0');
  expect((await node.pass('scan')).of(uid).resources).toContainEqual(expect.objectContaining({ id: volumeOf(uid) }));
  expect(await node.pass('sweep', uid)).toMatchObject({ status: 0, states: { [uid]: 'Collected Forgotten' } });
  expect(await node.host.answer(8080)).toBeUndefined();
}

scenario("Talos has no flock, nsenter or mount, and is swept with the image's", async (lab) => {
  const node = await LaidOutNode.up(lab, await sharedCluster(lab), TALOS);
  const { host, pod } = node;
  // Only a mount keeps this namespace, so a program has to enter it to see that the address is in use.
  const kept = await node.leakSandbox();
  await host.run(['sh', '-ec', `ip netns add other; ip -n other address add ${kept.address}/32 dev lo`]);
  await host.run(['rm', `/var/lib/cni/results/cbr0-${kept.id}-eth0`]);
  await host.run(['ip', '-n', 'other', 'link', 'set', 'lo', 'up']);

  const disk = host.write(host.file('disk'), '\0'.repeat(4096));
  const loop = (await host.run(['losetup', '--find', '--show', disk])).trim();
  node.enter = await container(host, 'agent-box', [process.execPath, PROJECT, dirname(host.dir)]);
  const libmount = /\/\S+\/libmount\.so/.exec(await host.run(['ldd', '/usr/bin/umount']))![0];
  const libraries = (await host.run(['realpath', dirname(libmount)])).trim();
  await overlay(host, libraries);
  const hidden = ['flock', 'nsenter', 'mount', 'umount', 'xargs', 'cat', 'rmdir', 'rm'];
  await host.run(['sh', '-ec', `rm ${libraries}/libmount.so* /usr/sbin/losetup; cd /usr/bin; rm ${hidden.join(' ')}`]);
  for (const program of hidden) expect((await host.attempt([program, '--version'])).status).toBe(127);

  await host.run([...node.enter, ...script('test/lab/run-on-host.ts', 'losetup', '--detach', loop)]);
  expect(await host.run([...node.enter, 'losetup', '--associated', disk])).toBe('');

  const lease = `/var/lib/cni/networks/cbr0/${kept.address}`;
  expect([(await node.pass('sweep')).status, host.exists(lease)]).toEqual([2, true]);
  await host.run(['ip', 'netns', 'delete', 'other']);
  expect([(await node.pass('sweep')).status, host.exists(lease)]).toEqual([0, false]);

  const checks = await node.expectRightAnswers(await node.leakSandbox(8081));
  expect(checks).toContain(
    "ok tools: from allocgc's image, since the host has none: flock, nsenter, mount, umount, cat, rm, rmdir, xargs",
  );
  expect(checks.join()).not.toContain('private mounts');

  // The kubelet's container has a copy of each mount, and is no user of it.
  expect(hostsMounts(node)).toContain(volumeOf(pod.uid));
  await sweepDeletedPod(node, 'STOP');
  expect(hostsMounts(node)).not.toContain(volumeOf(pod.uid));

  const ownRoot = 'mount --make-rprivate $0; mount -t tmpfs tmpfs $0; mkdir $0/pods';
  await host.run([node.enter[0], '--target', String(node.kubelet.pid), '--mount', 'sh', '-ec', ownRoot, TALOS.root]);
  expect(await node.pass('scan')).toMatchObject({ status: 1, stderr: expect.stringContaining("is not the host's") });
});

scenario("OpenShift's mounts are found in kubens, and CRI-O's host ports by their hash", async (lab) => {
  const node = await LaidOutNode.up(lab, await sharedCluster(lab), OPENSHIFT);
  const { host, pod } = node;
  const inKubens = () => host.run([...IN_KUBENS, 'cat', '/proc/self/mountinfo']);
  expect(await inKubens()).toContain(volumeOf(pod.uid));
  expect(hostsMounts(node)).not.toContain(volumeOf(pod.uid));
  const checks = await node.expectRightAnswers(await node.leakSandbox(8081));
  expect(checks).toContainEqual(expect.stringMatching(/^ok private mounts: \d+ mounts that PID 1 does not have/));

  const pool = `/var/lib/cni/networks/${OPENSHIFT.network}`;
  const address = readdirSync(host.at(pool)).find((name) => name.startsWith('10.'))!;
  const [sandbox] = readFileSync(host.at(`${pool}/${address}`), 'utf8').split('\r');
  const live = { sandbox, uid: pod.uid, address, port: 9000 };
  const stranger = (at: string, port: number) => {
    return { sandbox: randomBytes(32).toString('hex'), uid: randomUUID(), address: at, port };
  };
  const vanished = async (port: number) => {
    const leaked = await node.leakSandbox();
    return { ...stranger(leaked.address, port), sandbox: leaked.id };
  };
  const [leased, odd, nameless] = [await vanished(9001), await vanished(9002), stranger('10.244.0.200', 9003)];
  const stay = [await addChains(host, live), await addElements(host, live), await addChains(host, odd)];
  const go = [await addChains(host, leased), await addElements(host, leased)];
  const unused = [await addChains(host, nameless), await addElements(host, nameless)];
  // The live pod has been given the address that these still lead to.
  unused.push(await addChains(host, stranger(address, 9004)));
  await host.run(['iptables', '-t', 'nat', '-A', `KUBE-HP-${stay[2]}`, '-j', 'RETURN']);

  const swept = await node.pass('sweep');
  expect(swept.states).toEqual({
    [`sandbox-${leased.sandbox}`]: 'Collected Unused',
    [`sandbox-${odd.sandbox}`]: 'Failed Unused',
    ...Object.fromEntries(unused.map((hash) => [`hostport-${hash}`, 'Collected Unused'])),
  });
  expect(swept.of(`sandbox-${odd.sandbox}`).message).toContain(`KUBE-HP-${stay[2]}`);
  const left = (await node.rules()) + (await host.run(['nft', 'list', 'table', 'ip', 'crio-hostports']));
  expect([...stay, ...go, ...unused].filter((hash) => left.includes(hash))).toEqual(stay);
  expect([leased, odd].map((one) => host.exists(`${pool}/${one.address}`))).toEqual([false, true]);
  await host.run(['iptables', '-t', 'nat', '-D', `KUBE-HP-${stay[2]}`, '-j', 'RETURN']);
  expect((await node.pass('sweep')).status).toBe(0);

  await sweepDeletedPod(node, 'KILL');
  expect(await inKubens()).not.toContain(volumeOf(pod.uid));

  // Now no process is left in the namespace.
  await node.containerd.stop('TERM');
  await node.startContainerd([]);
  const uid = randomUUID();
  await host.run([...IN_KUBENS, 'sh', '-ec', 'mkdir -p $0; mount -t tmpfs tmpfs $0', volumeOf(uid)]);
  expect((await node.pass('sweep', uid)).states[uid]).toBe('Collected Forgotten');
  expect(await inKubens()).not.toContain(uid);

  await host.run(['sh', '-c', 'cd /usr/sbin; rm iptables* ip6tables* xtables*']);
  const blind = await node.pass('scan', '--source', 'kubernetes');
  expect(blind).toMatchObject({ status: 1, stderr: expect.stringContaining('the kernel has iptables rules') });
});
