import { expect } from '@jest/globals';
import { BOTTLEROCKET, EKS, GKE, K0S, K3S, KIND, MICRO, RKE2 } from '../../lab/distributions.ts';
import { LaidOutNode, sharedCluster } from '../../lab/laid-out.ts';
import { scenario } from '../../lab/scenario.ts';

scenario('k3s and k0s are swept with their own iptables, also when their kubelet is down', async (lab) => {
  const cluster = await sharedCluster(lab);
  for (const distribution of [K3S, K0S]) {
    const node = await LaidOutNode.up(lab, cluster, distribution);
    const { folder, backend } = distribution.bundle!;
    const checks = await node.expectRightAnswers(await node.leakSandbox(8081));
    expect(checks).toContainEqual(
      expect.stringMatching(`^ok firewall: .*${backend}/ipv4.*, with the tools in ${folder}$`),
    );
    expect(checks).toContainEqual(
      expect.stringMatching(distribution === K3S ? '^ok tools' : '^warning tools: conntrack'),
    );

    const { id } = await node.leakSandbox(8082);
    await node.kubelet.stop('KILL');
    expect(await node.doctor()).toContainEqual(
      expect.stringMatching(`^warning kubelet: .* root is ${distribution.root},`),
    );
    expect((await node.pass('sweep')).states).toEqual({ [`sandbox-${id}`]: 'Collected Unused' });
    expect(await node.rules()).not.toContain(id);
    expect(await node.host.answer(8080)).toBe(node.pod.name);
    await node.down();
  }
});

scenario(
  'RKE2, MicroK8s, EKS, Bottlerocket, GKE and kind need no flag',
  async (lab) => {
    const cluster = await sharedCluster(lab);
    for (const distribution of [RKE2, MICRO, EKS, BOTTLEROCKET, GKE, KIND]) {
      const node = await LaidOutNode.up(lab, cluster, distribution);
      await node.expectRightAnswers(await node.leakSandbox(8081));
      await node.down();
    }
  },
  8,
);
