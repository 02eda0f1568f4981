import { describe, expect, test } from '@jest/globals';
import { attachmentHash } from '../../../pkg/collector/nftables/rule-sets.ts';
import { DEFAULT_KINDS, vetoesOf } from '../../../pkg/model/resource.ts';
import { NFTABLES_PORTS } from '../../sim/network-readers.ts';
import { leaveRemains, MINUTE, running, timeUntilGone } from '../given.ts';
import { A, cache, judge, listed, namespace, process, record, S, T } from './kubernetes/given.ts';

test("a dead allocation's native rules go, and a live one's stay", async () => {
  const { world, workloads } = await running(NFTABLES_PORTS.map((port) => ({ port })));
  leaveRemains(world, workloads[0]);
  await timeUntilGone(world, workloads[0]);
  expect([world.reached.has('step: nftables rules'), workloads[1].hasRules]).toEqual([true, true]);
});

test.each([
  ['nftables', NFTABLES_PORTS[0], true],
  ['iptables', 8080, false],
])('a lease stays under rules that stay because --collect leaves out %s', async (kind, port, hasCache) => {
  const { world, first } = await running([{ port }], { collect: new Set(DEFAULT_KINDS.filter((one) => one !== kind)) });
  leaveRemains(world, first);
  await world.time.run(5 * MINUTE);
  expect([world.node.leases.has(first.address!), first.hasCache]).toEqual([true, hasCache]);
  expect([world.stateOf(first), world.oracle.violations]).toEqual(['Held Forgotten InUse', []]);
});

describe('what names no whole ID', () => {
  const hash = attachmentHash('eth0', S);
  const cut = { kind: 'nftables', id: hash, tie: { by: 'hash', device: 'eth0', hash }, addresses: ['10.0.0.2'] };
  const source = { kind: 'firewalld', id: 'source', zone: 'trusted', source: '10.0.0.2/32', address: '10.0.0.2' };

  test('a masquerade rule whose comment was cut belongs to the ID with that hash', async () => {
    const pod = { records: [record(A, 'Running')], containers: [listed(A, S, 'ready')], caches: [cache(S, A)] };
    const { of, leaks } = await judge({ ...pod, nativeRules: [cut] });
    expect([leaks, of(A).resources.map(({ id }) => id)]).toEqual([[], expect.arrayContaining([hash])]);
  });

  test('with no such ID it is unused, and still has the veto of its address', async () => {
    const { of, leaks } = await judge({ nativeRules: [cut] });
    expect(leaks).toEqual([`masquerade-${hash}`]);
    expect(vetoesOf(of(leaks[0]).resources[0])).toContainEqual({ is: 'address', address: '10.0.0.2' });
  });

  test('neither it nor a source of firewalld is reported while a stranger holds the address', async () => {
    const namespaces = [namespace(['10.0.0.2'], [process(9)])];
    const { of, leaks } = await judge({ nativeRules: [cut], zoneSources: [source], namespaces });
    expect([leaks, of('firewalld-10.0.0.2')]).toEqual([[], undefined]);
  });

  test('a source of firewalld that nobody holds is a finding, and never a leak', async () => {
    const { verdict } = (await judge({ zoneSources: [source] })).of('firewalld-10.0.0.2');
    expect(verdict).toMatchObject({ is: 'keep', findings: [{ reason: 'LeftoverSource' }] });
  });

  test("a portmap rule alone is a vanished sandbox's only in the subnet of a pod's network", async () => {
    const leaksAt = async (address: string) => {
      const nativeRules = [{ kind: 'nftables', id: T, tie: { by: 'comment', holder: T }, addresses: [address] }];
      const pod = { records: [record(A, 'Running')], containers: [listed(A, S, 'ready')] };
      return (await judge({ ...pod, caches: [cache(S, A, { subnets: ['10.0.0.2/24'] })], nativeRules })).leaks;
    };
    expect([await leaksAt('10.0.0.9'), await leaksAt('10.88.0.9')]).toEqual([[`sandbox-${T}`], []]);
  });
});
