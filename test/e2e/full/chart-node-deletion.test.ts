import { expect } from '@jest/globals';
import { chartNode, helmUpgrade } from '../../lab/chart.ts';
import { kindsLeft, mountsNaming } from '../../lab/inventory.ts';
import { webPod } from '../../lab/kubernetes.ts';
import { Objects } from '../../lab/objects.ts';
import { scenario } from '../../lab/scenario.ts';
import { until } from '../../lab/wait.ts';

scenario(
  'with the second account, the agent cleans a host whose kubelet died and whose Node was deleted, all but itself',
  async (lab) => {
    const cluster = await chartNode(lab);
    const { host } = cluster;
    const own = (...args: string[]) => cluster.kubectl('--namespace', 'allocgc', ...args);
    await helmUpgrade(cluster, {}, '--wait');
    await new Objects(cluster).report(host.name, ({ status }) => status.conditions[0].status === 'True');

    const settings = { grace: '2s', interval: '2s' };
    await helmUpgrade(
      cluster,
      { mode: 'enforce', controller: { enabled: false }, verdictAccount: { enabled: true }, settings },
      '--wait',
    );
    await new Objects(cluster).report(host.name, ({ status }) => status.mode === 'enforce' && !status.blind.length);
    const may = (account: string, ...what: string[]) =>
      cluster
        .kubectl('auth', 'can-i', `--as=system:serviceaccount:allocgc:${account}`, ...what)
        .then(Boolean, () => false);
    expect([await may('allocgc', 'list', 'pods'), await may('allocgc-verdicts', 'create', 'leaks')]).toEqual([
      false,
      false,
    ]);
    const uid = await cluster.place(webPod('web', 8080));
    await until('the pod answers', async () => (await host.answer(8080)) === 'web');
    const containers = await cluster.containersOf('web');
    const held = async () => (await Promise.all(containers.map((id) => kindsLeft(host, id)))).flat();
    expect(await held()).toEqual(['rules', 'leases', 'caches']);
    const agent = await own(
      'get',
      'pods',
      '-l',
      'app.kubernetes.io/component=agent',
      '-o',
      'jsonpath={.items[0].metadata.name}',
    );
    const itself = await cluster.containersOf(agent);

    await cluster.kubelet.stop('KILL');
    await cluster.kubectl('delete', 'node', host.name);
    const states = async (): Promise<string[]> =>
      JSON.parse((await host.fetch('http://127.0.0.1:9753/leaks'))!).items.map(
        ({ spec, status }) => `${spec.owner.name} ${status.phase} ${status.reason}`,
      );
    await until('the pod is collected', async () => (await states()).includes('web Collected NodeDeleted'), 240);
    expect(await own('get', 'pods', '-o', 'name')).not.toContain(agent);
    expect([await cluster.containersOf('web'), await held(), await mountsNaming(host, uid)]).toEqual([[], [], []]);
    expect(await states()).toContain(`${agent} Reported OwnOwner`);
    expect([itself.length, await cluster.containersOf(agent)]).toEqual([2, itself]);
  },
  12,
);
