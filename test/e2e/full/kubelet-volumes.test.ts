import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { Agent, audit } from '../../lab/allocgc.ts';
import { mountsNaming } from '../../lab/inventory.ts';
import { claimed, inline, Kubernetes, pluginCalls, webPod } from '../../lab/kubernetes.ts';
import { besideOtherPods } from '../../lab/kubernetes/neighbours.ts';
import { scenario } from '../../lab/scenario.ts';
import { sleep, until } from '../../lab/wait.ts';

const PODS = '/var/lib/kubelet/pods';
const BLOCK = '/var/lib/kubelet/plugins/kubernetes.io/csi/volumeDevices';
const ENFORCE = ['--mode', 'enforce', '--grace', '2s', '--interval', '3s'];

const mounting = (...names: string[]) => ({ volumeMounts: names.map((name) => ({ name, mountPath: `/${name}` })) });
const mapping = (...names: string[]) => ({
  volumeDevices: names.map((name) => ({ name, devicePath: `/dev/${name}` })),
});
const claims = (...names: string[]) => ({ volumes: names.map(claimed) });

scenario(
  'under a live kubelet, lost staging mounts, block maps and pod directories go, and every byte and live volume stays',
  async (lab) => {
    const host = await lab.host();
    const cluster = await Kubernetes.startNode(host, await lab.host(), false, { podCgroups: true });
    await cluster.startPlugin();
    const stores: Record<string, string> = {};
    for (const name of ['staged', 'cut', 'written']) stores[name] = `${await cluster.addVolume(name)}/file`;
    for (const name of ['session', 'mapped', 'shared']) stores[name] = await cluster.addVolume(name, { block: true });
    const bytes = randomBytes(65536);
    for (const path of Object.values(stores)) writeFileSync(path, bytes);
    const start = async (name: string, port: number, container: object, spec: object) => {
      const uid = await cluster.place(webPod(name, port, container as never, spec as never));
      await until(`${name} answers`, async () => (await host.answer(port)) === name, 180);
      return uid;
    };
    const [live, , , mapped, cut, written] = await Promise.all([
      start('live', 8080, { ...mounting('data'), ...mapping('shared') }, claims('data', 'shared')),
      start('staged', 8081, mounting('staged'), claims('staged')),
      start('session', 8082, mapping('session'), claims('session')),
      start('mapped', 8083, mapping('mapped', 'shared'), claims('mapped', 'shared')),
      start('cut', 8084, mounting('cut'), claims('cut')),
      start('written', 8085, mounting('written'), claims('written')),
    ]);
    const liveMounts = await mountsNaming(host, live);
    const loopsOf = async (uid: string) =>
      (await host.run(['losetup', '--list'])).split('\n').filter((line) => line.includes(uid));

    // The kubelet is killed between the unpublishing and the unstaging of two volumes.
    for (const name of ['staged', 'session']) {
      const fault = { method: 'NodeUnstageVolume', volumeId: `ext-${name}`, does: 'hang' };
      host.write(host.file('csi/fault.json'), JSON.stringify(fault));
      await cluster.kubectl('delete', 'pod', name, '--wait=false');
      await until(`${name} is being unstaged`, () =>
        pluginCalls(host).some(({ method, volumeId }) => method === fault.method && volumeId === fault.volumeId),
      );
    }
    await cluster.kubelet.stop('KILL');
    rmSync(host.file('csi/fault.json'));

    // As after a power cut: mounts have gone, a record is cut, a symlink is lost, and a file lies where a volume was.
    await cluster.kubectl('delete', 'pod', 'mapped', 'cut', 'written', '--force', '--grace-period=0');
    const volumeOf = (uid: string, name: string) => `${PODS}/${uid}/volumes/kubernetes.io~csi/${name}`;
    await host.run(['umount', `${volumeOf(cut, 'cut')}/mount`, `${volumeOf(written, 'written')}/mount`]);
    truncateSync(host.at(`${volumeOf(cut, 'cut')}/vol_data.json`), 30);
    const usersFile = host.write(`${volumeOf(written, 'written')}/mount/only copy`, 'precious');
    truncateSync(host.at(`${volumeOf(written, 'written')}/vol_data.json`), 0);
    rmSync(host.at(`${PODS}/${mapped}/volumeDevices`), { recursive: true });
    await sleep(1100);
    await cluster.startKubelet();
    const complaintsOf = (uid: string) =>
      cluster.kubelet
        .log()
        .split('\n')
        .filter((line) => /orphaned pod/i.test(line) && line.includes(uid)).length;
    await until('the kubelet complains of both directories', () => complaintsOf(cut) + complaintsOf(written) > 1, 180);
    const sessions = () => readdirSync(host.file('csi/sessions')).sort();
    expect([sessions(), (await loopsOf(mapped)).length, (await mountsNaming(host, 'globalmount')).length]).toEqual([
      ['ext-mapped', 'ext-session', 'ext-shared'],
      2,
      4,
    ]);

    const holder = await host.start('holder', ['sh', '-c', 'exec sleep 900 <"$1"', '-', stores.mapped]);
    const agent = await Agent.start(host, ENFORCE);
    const neighbours = await besideOtherPods(
      cluster,
      async () => {
        await agent.sees('staging/volumeDevices/session', 'Collected Unused', 330);
        await agent.sees(cut, 'Collected Forgotten', 330);
        await until('the directory has gone', () => !host.exists(`${PODS}/${cut}`));

        const { message } = await agent.sees(`${written}/directory`, 'Reported DirectoryNotEmpty');
        expect(readFileSync(host.at(usersFile), 'utf8')).toBe('precious');
        await host.run(['sh', '-c', /`(.*)`/.exec(message)![1]]);

        expect((await agent.sees(mapped, 'Held Forgotten')).message).toContain(
          `process ${holder.pid} (sleep) has its block device open`,
        );
        expect(await loopsOf(mapped)).toHaveLength(2);
        await holder.stop('KILL');
        await agent.sees(mapped, 'Collected Forgotten', 330);
        await until(
          'only the live pod has volumes',
          async () => {
            const [staged, pods] = [await mountsNaming(host, 'globalmount'), readdirSync(host.at(PODS))];
            return staged.length === 1 && sessions().length === 1 && !pods.includes(written);
          },
          330,
        );
      },
      mounting('data', 'scratch'),
      { volumes: [claimed('data'), inline('scratch')] },
    );

    const complaints = () => complaintsOf(cut) + complaintsOf(written);
    const before = complaints();
    await sleep(10_000);
    expect([complaints(), await loopsOf(mapped), readdirSync(host.at(BLOCK)).sort()]).toEqual([
      before,
      [],
      ['publish', 'shared', 'staging'],
    ]);
    for (const path of Object.values(stores))
      expect(readFileSync(path).subarray(0, bytes.length).equals(bytes)).toBe(true);
    expect([await host.answer(8080), await mountsNaming(host, live), (await loopsOf(live)).length]).toEqual([
      'live',
      liveMounts,
      1,
    ]);
    const ours = pluginCalls(host).filter(({ client }) => client.startsWith('grpc-node'));
    expect(ours.filter(({ volumeId, path }) => /ext-(data|shared)/.test(volumeId) && !path.includes(mapped))).toEqual(
      [],
    );
    expect(audit(host).filter(({ owner }) => [live, ...neighbours].includes(owner.id))).toEqual([]);
  },
  16,
);
