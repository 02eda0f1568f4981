import { randomBytes, randomUUID } from 'node:crypto';
import { expect } from '@jest/globals';
import { Agent, audit, scan, sweep } from '../../lab/allocgc.ts';
import { attach } from '../../lab/cni.ts';
import { startDocker } from '../../lab/docker.ts';
import { inventory, kindsLeft } from '../../lab/inventory.ts';
import { Kubernetes, pod, POD_NETWORK, webPod } from '../../lab/kubernetes.ts';
import type { LabHost } from '../../lab/lab-host.ts';
import { Nomad } from '../../lab/nomad.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

const sandboxId = () => randomBytes(32).toString('hex');

/** The rules, lease and cache of a sandbox that the runtime no longer has. */
async function vanishedSandbox(host: LabHost, hostPort: number): Promise<string> {
  const { id } = await attach(host, { ...POD_NETWORK, id: sandboxId(), ports: [{ hostPort }] });
  await host.run(['ip', 'netns', 'delete', id]);
  expect(await kindsLeft(host, id)).toEqual(['rules', 'leases', 'caches']);
  return id;
}

scenario(
  'on a healthy node, what vanished sandboxes left goes, and pods that start, restart and terminate are untouched',
  async (lab) => {
    const host = await lab.host();
    const cluster = await Kubernetes.startNode(host, await lab.host());
    const shadowing = await vanishedSandbox(host, 8080);
    const leases = Array.from({ length: 240 }, (_, i) =>
      host.write(`/var/lib/cni/networks/pods/10.244.0.${15 + i}`, `${sandboxId()}\r\neth0`),
    );
    const podman = await attach(host, {
      name: 'podman',
      bridge: 'podman0',
      subnets: ['10.88.0.0/24'],
      id: sandboxId(),
    });
    await cluster.place(webPod('web', 8080));
    await cluster.place(pod('slow', 'trap "" TERM; sleep 600 & wait', {}, { terminationGracePeriodSeconds: 20 }));
    await cluster.kubectl('wait', '--for=condition=Ready', 'pod/web', 'pod/slow', '--timeout=120s');
    expect(await host.answer(8080)).toBeUndefined();
    const stranger = await inventory(host, podman.id);

    const agent = await Agent.start(host, ['--mode', 'enforce', '--grace', '5s', '--interval', '1s']);
    await cluster.place(pod('flaky', 'sleep 2; exit 1'));
    await cluster.place(webPod('late', 8082));
    await cluster.kubectl('delete', 'pod', 'slow', '--wait=false');
    await agent.sees(`sandbox-${shadowing}`, 'Collected Unused');
    await until('the subnet is free', () => !leases.some((path) => host.exists(path)));
    await cluster.kubectl('wait', '--for=delete', 'pod/slow', '--timeout=120s');
    await until(
      'a container has restarted',
      async () =>
        Number(
          await cluster.kubectl('get', 'pod', 'flaky', '-o', 'jsonpath={.status.containerStatuses[0].restartCount}'),
        ) > 0,
    );
    expect([await host.answer(8080), await host.answer(8082), await inventory(host, podman.id)]).toEqual([
      'web',
      'late',
      stranger,
    ]);
    expect(audit(host).filter(({ owner }) => !owner.id.startsWith('sandbox-'))).toEqual([]);
    await agent.passes(3);
    expect(agent.logLines().filter(({ owner, phase }) => phase && !owner.startsWith('sandbox-'))).toEqual([]);

    // With the kubelet gone, nobody else would clear a pod directory that holds only its record of a volume.
    await cluster.kubelet.stop('KILL');
    const uid = randomUUID();
    host.write(
      `/var/lib/kubelet/pods/${uid}/volumes/kubernetes.io~csi/pv/vol_data.json`,
      '{"driverName":"gone.example","volumeHandle":"x"}',
    );
    await agent.sees(uid, 'Collected Forgotten');
    expect(host.exists(`/var/lib/kubelet/pods/${uid}`)).toBe(false);
  },
  8,
);

scenario(
  "a wrong node name or another cluster's credentials remove nothing, and Nomad on the same host keeps to its own",
  async (lab) => {
    const [host, elsewhere] = [await lab.host(), await lab.host()];
    const cluster = await Kubernetes.startNode(host, elsewhere);
    await cluster.place(webPod('web', 8080));
    await until('the pod answers', () => host.answer(8080));
    const sandbox = await vanishedSandbox(host, 9000);
    const whole = await inventory(host, sandbox);

    const other = await Kubernetes.startApi(elsewhere);
    const namesake = (name: string) => ({ apiVersion: 'v1', kind: 'Node', metadata: { name } });
    await other.apply(namesake(host.name));
    await cluster.apply(namesake('neighbour'));
    const mistakes = [
      ['--node-name', 'nobody'],
      ['--node-name', 'neighbour'],
      ['--kubeconfig', other.kubeconfig],
    ];
    for (const ledger of ['with a new ledger', 'with one that knows the cluster']) {
      for (const mistake of mistakes) {
        const swept = await sweep(host, ['--grace', '0', ...mistake]);
        expect([ledger, swept.status, swept.stderr]).toEqual([
          ledger,
          1,
          expect.stringMatching(/--node-name|this node belongs to/),
        ]);
      }
      await (await Agent.start(host, [])).daemon.stop('TERM');
    }
    expect([await inventory(host, sandbox), await host.answer(8080), audit(host)]).toEqual([whole, 'web', []]);

    await startDocker(host);
    await host.run(['iptables', '-I', 'FORWARD', '-o', 'cni0', '-j', 'ACCEPT']);
    const nomad = await new Nomad(host).start();
    const live = await nomad.runWeb('web', 8081, { others: [] });
    const allocation = await attach(host);
    for (const [network, address] of [
      ['nomad', '172.26.64.99'],
      ['pods', '10.244.0.99'],
    ])
      host.write(`/var/lib/cni/networks/${network}/${address}`, '');
    const found = await scan(host);
    expect(found.stderr).toContain('found nomad, kubernetes on this host');
    expect(found.leaks.map(({ spec: { owner } }) => `${owner.source} ${owner.id}`).sort()).toEqual(
      [
        'kubernetes address-10.244.0.99',
        `kubernetes sandbox-${sandbox}`,
        `nomad ${allocation.id}`,
        'nomad address-172.26.64.99',
      ].sort(),
    );
    expect((await sweep(host)).status).toBe(0);
    expect([await kindsLeft(host, sandbox), await host.answer(8080), await host.answer(8081)]).toEqual([
      [],
      'web',
      live,
    ]);
  },
  8,
);
