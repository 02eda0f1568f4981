import { createHash, randomBytes } from 'node:crypto';
import { readFileSync, rmSync, utimesSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect } from '@jest/globals';
import { Agent, allocgc, audit, scan, sweep } from '../../lab/allocgc.ts';
import { attach } from '../../lab/cni.ts';
import { inventory, kindsLeft, mountsNaming } from '../../lab/inventory.ts';
import { DRIVER, Kubernetes, POD_NETWORK, USUAL_SOCKET, webPod } from '../../lab/kubernetes.ts';
import type { LabHost } from '../../lab/lab-host.ts';
import { scenario } from '../../lab/scenario.ts';
import { STACK } from '../../lab/stack.ts';
import { until } from '../../lab/wait.ts';

const AT_ONCE = ['--grace', '0'];

/** A second containerd, which answers CRI calls in the usual place and has no pods. */
async function startOtherRuntime(host: LabHost): Promise<void> {
  const config = `version = 2
    root = "${host.file('other')}"
    state = "/run/other"
    grpc = { address = "${USUAL_SOCKET}" }`;
  await host.start('other', ['containerd', '--config', host.write(host.file('other.toml'), config)]);
  await until('the other runtime answers', () => host.run(['ctr', '--address', USUAL_SOCKET, 'version']));
}

/** Places a pod whose start waits in its last CNI plugin, and returns the ID of its sandbox to be. */
async function placeAtGate(cluster: Kubernetes, name: string, port: number) {
  const gate = cluster.host.write(cluster.host.file(`gate-${name}`), '');
  const uid = await cluster.place(webPod(name, port));
  const sandbox = await until(`${name} waits at the gate`, () => readFileSync(gate, 'utf8'));
  expect(await kindsLeft(cluster.host, sandbox)).toEqual(expect.arrayContaining(['rules', 'leases']));
  if (STACK.name === 'today') expect(await cluster.containersOf(name)).toEqual([]);
  return { uid, sandbox, open: () => rmSync(gate) };
}

scenario(
  "beside a second runtime, a starting pod is no leak, only the kubelet's runtime is believed, and a used pod is not dead",
  async (lab) => {
    const host = await lab.host();
    const options = { socket: '/run/pods/containerd.sock', gated: true };
    const cluster = await Kubernetes.startNode(host, await lab.host(), false, options);
    await startOtherRuntime(host);

    const agent = await Agent.start(host, ['--mode', 'enforce', '--interval', '1s', ...AT_ONCE]);
    const web = await placeAtGate(cluster, 'web', 8080);
    await agent.passes(3);
    web.open();
    await until('the pod answers', async () => (await host.answer(8080)) === 'web');
    const slow = await placeAtGate(cluster, 'slow', 8082);
    await agent.passes(3);
    expect([agent.logLines().filter(({ phase }) => phase), audit(host), await agent.metric('blind')]).toEqual([
      [],
      [],
      0,
    ]);
    await agent.daemon.stop('TERM');

    // Old rules on the port of a ready pod go long before their grace ends, while the other pod still waits.
    const old = await attach(host, {
      ...POD_NETWORK,
      id: randomBytes(32).toString('hex'),
      ports: [{ hostPort: 8080 }],
    });
    expect((await scan(host)).states).toEqual({ [`sandbox-${old.id}`]: 'Suspected Unused' });
    expect((await sweep(host, ['--grace', '1h'])).states).toEqual({ [`sandbox-${old.id}`]: 'Collected Unused' });
    slow.open();
    await until('the other pod answers', async () => (await host.answer(8082)) === 'slow');
    expect(await cluster.containersOf('slow')).toContain(slow.sandbox);
    await cluster.kubectl('wait', '--for=condition=Ready', 'pod/web', 'pod/slow', '--timeout=120s');

    const whole = await inventory(host, web.sandbox);
    const refusesOtherRuntime = async (example: RegExp) => {
      const swept = await sweep(host, [...AT_ONCE, '--cri-endpoint', USUAL_SOCKET]);
      const doctor = await allocgc(host, ['doctor', '--cri-endpoint', USUAL_SOCKET]);
      expect([swept.status, doctor.status, await inventory(host, web.sandbox)]).toEqual([1, 1, whole]);
      expect(doctor.stdout).toContain(`the runtime at ${USUAL_SOCKET} lists none of the pods that run on this node`);
      expect(doctor.stdout).toMatch(example);
    };
    expect((await allocgc(host, ['doctor'])).stdout).toMatch(/ok +runtime +4 containers/);
    await refusesOtherRuntime(/such as default\//);

    await cluster.kubelet.stop('KILL');
    const finding = async () =>
      (await scan(host)).leaks.map(({ spec, status }) => [spec.owner.id, status.reason, status.message]);
    expect(await finding()).toEqual([]);
    const dropRule = 'iptables-save -t nat | grep -v "^-A CNI-HOSTPORT-DNAT.*$1" | iptables-restore';
    await host.run(['sh', '-c', dropRule, '-', slow.sandbox]);
    expect(await host.answer(8082)).toBeUndefined();
    expect(await finding()).toEqual([
      [slow.uid, 'BrokenNetwork', expect.stringContaining('no rule forwards its host port 8082')],
    ]);
    const cache = JSON.parse(readFileSync(host.at(`/var/lib/cni/results/pods-${slow.sandbox}-eth0`), 'utf8'));
    const namespace = `--net=${cache.result.interfaces.at(-1).sandbox}`;
    await host.run(['nsenter', namespace, 'ip', 'address', 'flush', 'eth0']);
    expect(await finding()).toEqual([
      [slow.uid, 'BrokenNetwork', expect.stringContaining('has lost the address 10.244.0.')],
    ]);

    // With no kubelet and no records, the pods' own processes show which runtime is theirs.
    await cluster.kubectl('delete', 'pod', 'web', 'slow', '--force', '--grace-period=0');
    await refusesOtherRuntime(/such as that of process/);
    expect((await scan(host)).states).toEqual({ [web.uid]: 'Held Forgotten', [slow.uid]: 'Held Forgotten' });

    const bind = `mkdir /run/seen; mount --bind /var/lib/kubelet/pods/${web.uid} /run/seen; touch /run/bound; exec sleep 600`;
    const user = await host.start('user', ['unshare', '--mount', '--propagation=slave', 'sh', '-c', bind]);
    await until('the directory is bound', () => host.exists('/run/bound'));
    const swept = await sweep(host, [web.uid, slow.uid]);
    expect(swept.states).toEqual({ [web.uid]: 'Held Forgotten', [slow.uid]: 'Collected Forgotten' });
    expect(swept.of(web.uid).message).toContain(`process ${user.pid} (sleep) has its directory mounted`);
    expect(await inventory(host, web.sandbox)).toEqual(whole);
    await user.stop('KILL');
    expect([(await sweep(host, [web.uid])).status, await inventory(host, web.sandbox)]).toEqual([0, {}]);
  },
  12,
);

scenario(
  'under a symlinked kubelet root, a live kubelet keeps its record of a volume, and a volume in use stays staged',
  async (lab) => {
    const host = await lab.host();
    const root = '/run/kubelet';
    const cluster = await Kubernetes.startNode(host, await lab.host(), false, { root });
    await cluster.startPlugin();
    const precious = host.write(host.file('csi/volumes/ext-data/part/file'), 'precious');
    const below = `plugins/kubernetes.io/csi/${DRIVER}/${createHash('sha256').update('ext-data').digest('hex')}`;
    const [staging, record] = ['globalmount', 'vol_data.json'].map((name) => `/var/lib/kubelet/${below}/${name}`);
    const isStaged = async () => (await mountsNaming(host, staging)).includes(staging);
    const unstagings = () =>
      readFileSync(host.file('csi/calls.log'), 'utf8')
        .split('\n')
        .filter((line) => line.includes('NodeUnstageVolume'))
        .map((line) => JSON.parse(line).path);
    const failUnstaging = () =>
      host.write(host.file('csi/fault.json'), '{"method":"NodeUnstageVolume","volumeId":"ext-data","does":"fail"}');
    const user = (name: string, port: number) =>
      webPod(
        name,
        port,
        { volumeMounts: [{ name: 'data', mountPath: '/part', subPath: 'part' }] },
        { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] },
      );

    // The plugin unmounts the volume and then fails, so the kubelet tries again, and needs its record for that.
    await cluster.place(user('first', 8080));
    await until('the first pod answers', () => host.answer(8080), 180);
    const written = readFileSync(host.at(record), 'utf8');
    let fault = failUnstaging();
    await cluster.kubectl('delete', 'pod', 'first', '--wait=false');
    await until('the kubelet tries to unstage', () => unstagings().length > 0);
    await host.run(['umount', staging]);
    expect([(await sweep(host, AT_ONCE)).status, host.exists(record), audit(host)]).toEqual([0, true, []]);
    rmSync(fault);
    await until('the kubelet finishes the volume', () => !host.exists(dirname(record)), 180);

    // A record from before the kubelet's start is one that it has lost track of. It goes after the plugin has answered.
    utimesSync(host.at(host.write(record, written)), 1, 1);
    await host.run(['mkdir', staging]);
    const leak = `staging/${below.split('/').slice(-2).join('/')}`;
    fault = failUnstaging();
    expect([(await sweep(host, AT_ONCE)).states, host.exists(record)]).toEqual([{ [leak]: 'Failed Unused' }, true]);
    rmSync(fault);
    let calls = unstagings().length;
    expect([(await sweep(host, AT_ONCE)).states, host.exists(record)]).toEqual([{ [leak]: 'Collected Unused' }, false]);
    expect(unstagings().slice(calls)).toEqual([`${root}/${below}/globalmount`]);

    // Only its subPath shows that this pod uses the volume.
    const uid = await cluster.place(user('second', 8081));
    await cluster.kubectl('wait', '--for=condition=Ready', 'pod/second', '--timeout=120s');
    await cluster.kubelet.stop('KILL');
    const published = `/var/lib/kubelet/pods/${uid}/volumes/kubernetes.io~csi/data`;
    await host.run(['sh', '-c', 'umount $1/mount && rm $1/vol_data.json && rmdir $1/mount $1', '-', published]);
    await host.run(['sh', '-c', 'mkdir /run/mirror /run/backup && mount --rbind /var/lib/kubelet /run/mirror']);
    calls = unstagings().length;
    const withoutKubelet = [...AT_ONCE, '--kubelet-root', root];
    const keepsVolume = async (...args: string[]) => {
      const swept = await sweep(host, [...withoutKubelet, ...args]);
      expect([await isStaged(), unstagings().length]).toEqual([true, calls]);
      return swept;
    };
    expect((await keepsVolume()).states[leak]).toBeUndefined();

    // After a reboot, a pod is Running on record while it waits for its volume.
    await cluster.place(user('next', 8082));
    await cluster.kubectl('patch', 'pod', 'next', '--subresource=status', '-p', '{"status":{"phase":"Running"}}');
    await cluster.kubectl('delete', 'pod', 'second', '--force', '--grace-period=0');
    expect((await keepsVolume(uid)).states).toEqual({ [uid]: 'Collected Forgotten' });
    expect([(await keepsVolume()).states, await mountsNaming(host, uid)]).toEqual([{}, []]);

    await host.run(['mount', '--bind', `${staging}/part`, '/run/backup']);
    await cluster.kubectl('delete', 'pod', 'next', '--force', '--grace-period=0');
    expect((await keepsVolume()).of(leak).message).toContain('is in use by the mount at /run/backup');
    await host.run(['umount', '/run/backup']);
    expect(await mountsNaming(host, 'globalmount')).toHaveLength(2);
    expect((await sweep(host, withoutKubelet)).states).toEqual({ [leak]: 'Collected Unused' });
    expect([
      await mountsNaming(host, 'globalmount'),
      unstagings().slice(calls),
      readFileSync(precious, 'utf8'),
    ]).toEqual([[], [`${root}/${below}/globalmount`], 'precious']);
  },
  12,
);
