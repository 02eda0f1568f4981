import { readFileSync, truncateSync } from 'node:fs';
import { expect } from '@jest/globals';
import { Agent, audit } from '../../lab/allocgc.ts';
import { claimed, DRIVER, Kubernetes, webPod } from '../../lab/kubernetes.ts';
import { besideOtherPods } from '../../lab/kubernetes/neighbours.ts';
import { pluginPod } from '../../lab/kubernetes/volumes.ts';
import { scenario } from '../../lab/scenario.ts';
import { TOOLS } from '../../lab/tools.ts';
import { until } from '../../lab/wait.ts';

const CAUSES = ['busy', 'record', 'files'];

scenario(
  'each pod that is stuck in Terminating has its obstacle named, and the command in the message lets the kubelet end it',
  async (lab) => {
    const host = await lab.host();
    const cluster = await Kubernetes.startNode(host, await lab.host(), false, { podCgroups: true });
    await cluster.startPlugin();
    const uids: Record<string, string> = {};
    const files: string[] = [];
    for (const [i, name] of CAUSES.entries()) {
      files.push(host.write(`${await cluster.addVolume(name)}/file`, 'precious'));
      const container = { volumeMounts: [{ name, mountPath: '/data' }] };
      uids[name] = await cluster.place(webPod(name, 8080 + i, container, { volumes: [claimed(name)] }));
    }
    await cluster.kubectl('wait', '--for=condition=Ready', ...CAUSES.map((name) => `pod/${name}`), '--timeout=180s');

    const volumeOf = (name: string) => `/var/lib/kubelet/pods/${uids[name]}/volumes/kubernetes.io~csi/${name}`;
    const holder = await host.start('holder', [
      'sh',
      '-c',
      'cd "$1" && exec sleep 900',
      '-',
      `${volumeOf('busy')}/mount`,
    ]);
    truncateSync(host.at(`${volumeOf('record')}/vol_data.json`));
    await host.run(['umount', `${volumeOf('files')}/mount`]);
    host.write(`${volumeOf('files')}/mount/only copy`, 'precious');
    await cluster.kubectl('delete', 'pod', ...CAUSES, '--wait=false');

    const agent = await Agent.start(host, ['--mode', 'enforce', '--grace', '2s', '--interval', '3s']);
    const messageOf = async (name: string) => (await agent.sees(uids[name], 'Reported StuckStopping', 400)).message;
    const env = { PATH: `${TOOLS}/k8s/bin:${process.env.PATH}` };
    await besideOtherPods(cluster, async () => {
      expect(await messageOf('busy')).toContain(`process ${holder.pid} (sleep) keeps ${volumeOf('busy')}/mount busy`);
      expect(await messageOf('record')).toContain("the kubelet's record of volume record is missing or damaged");
      expect(await messageOf('files')).toContain("mount/only copy is in its place, and may be a user's data");
    });

    await cluster.kubectl('delete', 'pod', 'plugin', '--timeout=120s');
    await until('the missing driver is named', async () =>
      (await messageOf('busy')).includes(`the CSI driver ${DRIVER} of volume busy does not run`),
    );
    await cluster.place(pluginPod(host, {}));
    await until('the driver is back', async () => (await messageOf('busy')).includes('kill'));

    for (const name of CAUSES) {
      const [, command, target] = /`(.*)`(?: to (\S+))?/.exec(await messageOf(name))!;
      await host.run(['sh', '-c', `${command} ${target ? `>${target}` : ''}`], {
        env,
      });
    }
    await cluster.kubectl('wait', '--for=delete', ...CAUSES.map((name) => `pod/${name}`), '--timeout=300s');
    expect([files.map((path) => readFileSync(path, 'utf8')), audit(host)]).toEqual([CAUSES.map(() => 'precious'), []]);
  },
  14,
);
