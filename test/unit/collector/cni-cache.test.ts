import { expect, test } from '@jest/globals';
import { parseCache } from '../../../pkg/collector/cni-cache/cni-cache.ts';

test("a pod's CNI result names the pod, and the backend of its portmap plugin", () => {
  const resultWith = (...plugins: object[]) => {
    const names = { kind: 'cniCacheV1', containerId: 's', networkName: 'pods', ifName: 'eth0' };
    const cniArgs = Object.entries({ K8S_POD_UID: 'uid', K8S_POD_NAME: 'web', K8S_POD_NAMESPACE: 'shop' });
    return parseCache('pods-s-eth0', JSON.stringify({ ...names, cniArgs, config: btoa(JSON.stringify({ plugins })) }));
  };
  expect(resultWith({ type: 'cilium-cni' })).toMatchObject({
    pod: { uid: 'uid', name: 'web', namespace: 'shop' },
    portmap: undefined,
  });
  expect(resultWith({ type: 'bridge' }, { type: 'portmap' })?.portmap).toBe('iptables');
  expect(resultWith({ type: 'portmap', backend: 'nftables' })?.portmap).toBe('nftables');
});
