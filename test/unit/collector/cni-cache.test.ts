import { expect, test } from '@jest/globals';
import { parseCache } from '../../../pkg/collector/cni-cache/cni-cache.ts';

test("a pod's CNI result names the pod, and the backend of its portmap plugin", () => {
  const resultWith = (...plugins: object[]) => {
    const names = { kind: 'cniCacheV1', containerId: 's', networkName: 'pods', ifName: 'eth0' };
    const cniArgs = Object.entries({ K8S_POD_UID: 'uid', K8S_POD_NAME: 'web', K8S_POD_NAMESPACE: 'shop' });
    return parseCache('pods-s-eth0', JSON.stringify({ ...names, cniArgs, config: btoa(JSON.stringify({ plugins })) }));
  };
  const cilium = resultWith({ type: 'cilium-cni' });
  expect(cilium?.pod).toEqual({ uid: 'uid', name: 'web', namespace: 'shop' });
  expect([cilium?.hasPortmap, cilium?.backend]).toEqual([undefined, undefined]);
  expect(resultWith({ type: 'bridge' }, { type: 'portmap' })).toMatchObject({ hasPortmap: true, backend: undefined });
  expect(resultWith({ type: 'portmap', backend: 'nftables' })?.backend).toBe('nftables');
  expect(resultWith({ type: 'bridge', ipMasq: true, ipMasqBackend: 'nftables' })?.backend).toBe('nftables');
});

test('a file that a power cut left unwritten belongs to the one full ID in its name', () => {
  const [allocation, sandbox] = ['09c23102-e455-83dc-bafe-1e302d93a753', 'ab'.repeat(32)];
  expect(parseCache(`nomad-${allocation}-eth0`, '')).toEqual({ network: 'nomad', holder: allocation, addresses: [] });
  expect(parseCache(`cni-loopback-${sandbox}-lo`, '\0\0')).toMatchObject({ network: 'cni-loopback', holder: sandbox });
  for (const name of [`net-${allocation}-${sandbox}-eth0`, 'nomad-09c23102-eth0', `nomad-${allocation}`]) {
    expect(parseCache(name, '')).toBeUndefined();
  }
  expect(parseCache(`nomad-${allocation}-eth0`, 'another format')).toBeUndefined();
});
