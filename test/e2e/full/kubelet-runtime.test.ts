import { randomBytes, randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { Agent, audit } from '../../lab/allocgc.ts';
import { kindsLeft, processesRunning } from '../../lab/inventory.ts';
import { Kubernetes, webPod } from '../../lab/kubernetes.ts';
import { besideOtherPods } from '../../lab/kubernetes/neighbours.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

const LEASES = '/var/lib/cni/networks/pods';
const BUNDLES = '/run/containerd/io.containerd.runtime.v2.task/k8s.io';

/** The last plugin of the chain. For the pod `refused` it fails both ADD and DEL, and notes the sandbox's ID. */
const refusing = (file: string) => `#!${process.execPath}
const { CNI_COMMAND, CNI_ARGS = '', CNI_CONTAINERID } = process.env;
const fs = require('node:fs');
if (CNI_COMMAND === 'VERSION') console.log('{"cniVersion":"0.4.0","supportedVersions":["0.4.0"]}');
else if (CNI_ARGS.includes('K8S_POD_NAME=refused')) fs.appendFileSync('${file}', CNI_CONTAINERID + '\\n'), process.exit(1);
else if (CNI_COMMAND === 'ADD') console.log(JSON.stringify(JSON.parse(fs.readFileSync(0, 'utf8')).prevResult));`;

scenario(
  "under a live kubelet, a lost lease, an idle shim, a pod's cgroup, an empty namespace and cut records go",
  async (lab) => {
    const host = await lab.host();
    const cluster = await Kubernetes.startNode(host, await lab.host(), false, { gated: true, podCgroups: true });
    host.write(host.file('cni/gate'), refusing(host.file('refused')), 0o755);
    const [live, lost] = [await cluster.place(webPod('live', 8080)), await cluster.place(webPod('lost', 8081))];
    await cluster.kubectl('wait', '--for=condition=Ready', 'pod/live', 'pod/lost', '--timeout=180s');
    const shimOf = async (name: string) => {
      const shims = await processesRunning(host, '^[^ ]*containerd-shim-runc-v2 ');
      return (await cluster.containersOf(name)).find((id) => shims.some((line) => line.includes(id)))!;
    };
    const [liveSandbox, shim] = [await shimOf('live'), await shimOf('lost')];

    // containerd loses the state of one pod's tasks while it is down, and never speaks to their shim again.
    const tasks = await cluster.containersOf('lost');
    await cluster.containerd.stop('KILL');
    await cluster.kubectl('delete', 'pod', 'lost', '--force', '--grace-period=0');
    await host.run(['sh', '-c', 'for id; do umount -l $0/$id/rootfs; rm -r $0/$id; done', BUNDLES, ...tasks]);
    await cluster.startContainerd();

    // After a failed ADD, containerd ignores a failed DEL and drops the sandbox.
    await cluster.place(webPod('refused', 8082));
    const [refused] = (await until('a start has failed', () => readFileSync(host.file('refused'), 'utf8'))).split('\n');
    await cluster.kubectl('delete', 'pod', 'refused', '--timeout=120s');
    expect(await kindsLeft(host, refused)).toEqual(expect.arrayContaining(['rules', 'leases']));

    // These are laid out. The kubelet looks for pods' cgroups only in the v1 hierarchies.
    const [uid, empty, open, cutId] = [randomUUID(), randomUUID(), randomUUID(), randomBytes(32).toString('hex')];
    const cgroup = `/sys/fs/cgroup/unified/kubepods/besteffort/pod${uid}`;
    await host.run(['mkdir', '-p', `${cgroup}/${cutId}`]);
    for (const name of [`cni-${empty}`, `cni-${open}`, 'operators']) await host.run(['ip', 'netns', 'add', name]);
    const holder = await host.start('holder', ['sh', '-c', `exec sleep 900 </run/netns/cni-${open}`]);
    const records = [
      host.write(`${LEASES}/10.244.0.200`, cutId.slice(0, 40)),
      host.write(`/var/lib/cni/results/pods-${cutId}-eth0`, '{"kind":"cniCacheV1","containerId":"'),
      host.write(`/var/lib/cni/flannel/${cutId}`, '{"name":"pods"}'),
      host.write(`/var/lib/cni/multus/${randomBytes(32).toString('hex')}`, ''),
    ];
    const liveNamespaces = readdirSync(host.at('/run/netns')).filter((name) =>
      readFileSync(host.at(`/var/lib/cni/results/pods-${liveSandbox}-eth0`), 'utf8').includes(name),
    );
    const liveRecord = host.write(`/var/lib/cni/flannel/${liveSandbox}`, '{"name":"pods"}');
    const isShimThere = async () => (await processesRunning(host, `shim-runc-v2 .*${shim}`)).length > 0;
    expect([await isShimThere(), liveNamespaces.length]).toEqual([true, 1]);

    const agent = await Agent.start(host, ['--mode', 'enforce', '--grace', '2s', '--interval', '3s']);
    const neighbours = await besideOtherPods(cluster, async () => {
      await agent.sees(`sandbox-${refused}`, 'Collected Unused', 400);
      await agent.sees(uid, 'Collected Forgotten', 300);
      await agent.sees(`shim-${shim}`, 'Collected Unused', 300);
      await agent.sees(`netns-cni-${empty}`, 'Collected Unused', 300);
      const { message } = await agent.sees(`netns-cni-${open}`, 'Held Unused');
      expect(message).toContain(`process ${holder.pid} (sleep) holds this network namespace`);
      await until('the cut records have gone', () => !records.some((path) => host.exists(path)));
    });

    expect([await isShimThere(), await kindsLeft(host, refused), host.exists(cgroup)]).toEqual([false, [], false]);
    expect(readdirSync(host.at('/run/netns')).sort()).toEqual([...liveNamespaces, `cni-${open}`, 'operators'].sort());
    expect([await host.answer(8080), await shimOf('live'), host.exists(liveRecord)]).toEqual([
      'live',
      liveSandbox,
      true,
    ]);
    expect(await host.run(['find', '/sys/fs/cgroup', '-name', `pod${lost}`])).toBe('');
    expect(audit(host).filter(({ owner }) => [live, ...neighbours].includes(owner.id))).toEqual([]);
  },
  14,
);
