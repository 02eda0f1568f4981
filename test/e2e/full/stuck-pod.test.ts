import { randomBytes } from 'node:crypto';
import { expect } from '@jest/globals';
import { Agent } from '../../lab/allocgc.ts';
import { helmUpgrade } from '../../lab/chart.ts';
import { attach } from '../../lab/cni.ts';
import { claimed, Kubernetes, pod, POD_NETWORK, webPod } from '../../lab/kubernetes.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';
import { commandIn, reasonsOf, Workstation } from '../../lab/workstation.ts';

// The agent reports a pod 5 min after it should have ended. The other cases use that time.
scenario(
  'explain names the process that keeps a pod in Terminating, and its command lets the kubelet finish',
  async (lab) => {
    const host = await lab.host();
    const cluster = await Kubernetes.startNode(host, await lab.host());
    const desk = await Workstation.of(cluster);
    await cluster.startPlugin();
    await cluster.addVolume('logs');
    const placeOn = async (name: string, volume: string) => {
      const mounts = { volumeMounts: [{ name: volume, mountPath: '/data' }] };
      const uid = await cluster.place(
        pod(name, 'trap exit TERM; sleep 900 & wait', mounts, { volumes: [claimed(volume)] }),
      );
      await cluster.kubectl('wait', '--for=condition=Ready', `pod/${name}`, '--timeout=180s');
      const path = `/var/lib/kubelet/pods/${uid}/volumes/kubernetes.io~csi/${volume}/mount`;
      await host.start(name, ['sh', '-c', 'cd "$0" && touch busy && exec sleep 900', path]);
      await until('the volume is busy', () => host.exists(`${path}/busy`));
    };
    await Promise.all([placeOn('db', 'data'), placeOn('forced', 'logs')]);
    await cluster.kubectl('delete', 'pod/db', 'pvc/data', '--wait=false');

    const [alone] = await desk.finds('pod/db', 'Kubelet');
    expect(alone.unseen).toEqual([expect.stringContaining("allocgc's chart is not installed")]);
    await helmUpgrade(cluster, { agent: { enabled: false }, controller: { enabled: false } });
    await desk.finds('pod/db', 'AgentAbsent');
    const agent = await Agent.start(host, ['--grace', '2s', '--interval', '5s', '--kubeconfig', cluster.kubeconfig]);

    const sandbox = { ...POD_NETWORK, id: randomBytes(32).toString('hex'), ports: [{ hostPort: 8080 }] };
    await host.run(['ip', 'netns', 'delete', (await attach(host, sandbox)).id]);
    await cluster.place(webPod('web', 8080));
    await cluster.kubectl('wait', '--for=condition=Ready', 'pod/web', '--timeout=120s');
    const [web] = await desk.finds('pod/web', 'PortTaken');
    expect(await host.answer(8080)).toBeUndefined();
    expect(await desk.type(commandIn(web.next[0], 'kubectl allocgc approve'))).toMatchObject({ status: 0 });
    await until('the port leads to the pod', async () => (await host.answer(8080)) === 'web');

    await cluster.kubectl('delete', 'pod/forced', '--force', '--grace-period=0');
    expect((await desk.finds('pod/forced', 'Leak', 180))[0]).toMatchObject({ state: 'Gone', node: host.name });

    await agent.sees(alone.uid!, 'Reported StuckStopping', 330);
    await desk.finds('pod/db', 'Finding');
    const [claim, db] = await desk.explain('pvc/data');
    expect([reasonsOf(claim), db.name, db.state, reasonsOf(db)]).toEqual([
      ['ClaimInUse'],
      'db',
      'Terminating',
      ['Finding'],
    ]);
    const { stdout } = await desk.type('kubectl allocgc explain pod/db');
    expect(stdout).toMatch(/\(sleep\) keeps \S+\/data\/mount busy[^]*\nNext /);
    await host.run(['sh', '-c', commandIn(db.next[0], 'kill')]);
    // The kubelet tries an unmount again only every 2 min, but at once when it starts.
    await cluster.kubelet.stop('TERM');
    await cluster.startKubelet();
    await cluster.kubectl('wait', '--for=delete', 'pod/db', '--timeout=150s');
  },
  12,
);
