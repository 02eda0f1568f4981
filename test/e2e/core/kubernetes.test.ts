import { readFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { Agent, audit } from '../../lab/allocgc.ts';
import { firewall, kindsLeft, mountsNaming } from '../../lab/inventory.ts';
import { Kubernetes, webPod } from '../../lab/kubernetes.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario(
  'when a kubelet dies and its Node is deleted, a pod and its volume go, and its data and a static pod stay',
  async (lab) => {
    const host = await lab.host();
    const cluster = await Kubernetes.startNode(host, await lab.host());
    host.write(host.file('manifests/static.json'), JSON.stringify(webPod('static', 8081)));
    const plugin = await cluster.startPlugin();
    const precious = host.write(host.file('csi/volumes/ext-data/part/file'), 'precious');
    const volumeMounts = [
      { name: 'data', mountPath: '/data' },
      { name: 'data', mountPath: '/part', subPath: 'part' },
    ];
    const uid = await cluster.place(
      webPod(
        'web',
        8080,
        { volumeMounts },
        { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] },
      ),
    );
    await until(
      'the pods answer',
      async () => (await host.answer(8080)) === 'web' && (await host.answer(8081)) === 'static',
      180,
    );
    const containers = await cluster.containersOf('web');
    const held = async () => (await Promise.all(containers.map((id) => kindsLeft(host, id)))).flat();
    expect(await held()).toEqual(['rules', 'leases', 'caches']);
    expect([(await mountsNaming(host, uid)).length, (await mountsNaming(host, 'globalmount')).length]).toEqual([3, 1]);
    const staticRules = (await firewall(host)).filter((rule) => rule.includes('8081'));

    const agent = await Agent.start(host);
    await agent.passes(4);
    expect([agent.logLines()[0].msg, await agent.metric('leaks'), await agent.metric('blind')]).toEqual([
      'started; found kubernetes',
      0,
      0,
    ]);
    await cluster.kubelet.stop('KILL');
    await cluster.kubectl('delete', 'node', host.name);

    await agent.sees(uid, 'Collected NodeDeleted', 180);
    await agent.sees(plugin, 'Collected NodeDeleted');
    expect([await cluster.containersOf('web'), await held(), await mountsNaming(host, '/var/lib/kubelet/')]).toEqual([
      [],
      [],
      [],
    ]);
    const calls = readFileSync(host.file('csi/calls.log'), 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(calls.slice(-2)).toMatchObject([
      {
        method: 'NodeUnpublishVolume',
        volumeId: 'ext-data',
        path: `/var/lib/kubelet/pods/${uid}/volumes/kubernetes.io~csi/data/mount`,
      },
      { method: 'NodeUnstageVolume', volumeId: 'ext-data', path: expect.stringMatching(/globalmount$/) },
    ]);
    expect(readFileSync(precious, 'utf8')).toBe('precious');
    expect([await host.answer(8081), (await firewall(host)).filter((rule) => rule.includes('8081'))]).toEqual([
      'static',
      staticRules,
    ]);
    expect(new Set(audit(host).map(({ owner }) => owner.id))).toEqual(new Set([uid, plugin]));
  },
  8,
);
