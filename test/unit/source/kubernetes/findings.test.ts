import { describe, expect, test } from '@jest/globals';
import { A, C, cache, type Given, judge, listed, namespace, process, record, rules, S, T } from './given.ts';

describe('BrokenNetwork', () => {
  const inside = [process(8, { container: S }), process(9, { container: C })];
  const healthy = {
    records: [record(A, 'Running', 8080)],
    containers: [listed(A, S, 'ready'), listed(A, C, 'running')],
    caches: [cache(S, A, { hasPortmap: true })],
    rules: [rules(S, 8080)],
    namespaces: [namespace(['10.0.0.2'], inside)],
  };

  test.each<[string, Given, string[]]>([
    ['a healthy pod', {}, []],
    ['a pod whose rules have gone', { rules: [] }, ['no rule forwards its host port 8080']],
    [
      'a pod that has lost its address',
      { namespaces: [namespace([], inside)] },
      ['its network namespace has lost the address 10.0.0.2'],
    ],
    ['a CNI without portmap', { rules: [], caches: [cache(S, A)] }, []],
    ['portmap with nftables', { rules: [], nativeRules: [{ ...rules(S, 8080), kind: 'nftables' }] }, []],
    [
      'nftables rules that have gone',
      { rules: [], caches: [cache(S, A, { hasPortmap: true, backend: 'nftables' })] },
      ['no rule forwards its host port 8080'],
    ],
    [
      'a host without nft',
      { rules: [], nativeRules: [{ ...rules(S, 1), kind: 'nftables', unreadable: 'no nft' }] },
      [],
    ],
    ['a host without iptables', { rules: [], caches: [cache(S, A, { hasPortmap: true, backend: 'unknown' })] }, []],
    ['a runtime that takes the address for itself', { namespaces: [namespace([], inside.slice(0, 1))] }, []],
    ['a pod that is still starting', { rules: [], records: [record(A, 'Pending', 8080)] }, []],
  ])('on %s', async (_, given, faults) => {
    const { verdict } = (await judge({ ...healthy, ...given })).of(A);
    expect(verdict).toMatchObject({
      is: 'keep',
      findings: faults.map((fault) => ({ reason: 'BrokenNetwork', message: expect.stringContaining(fault) })),
    });
  });
});

test("StrayProcess names a process of a wanted pod's container that the runtime takes for ended, or has forgotten", async () => {
  const inPod = (pid: number, container?: string) =>
    process(pid, { container, cgroups: [`/kubepods/pod${A}/${container ?? ''}`] });
  const findingsWith = async (...containers: object[]) => {
    const processes = [inPod(7), inPod(8, S), inPod(9, C)];
    const { verdict } = (await judge({ records: [record(A, 'Running')], processes, containers })).of(A);
    return (
      verdict.is === 'keep' && verdict.findings.map(({ reason, message }) => [reason, /`(.*)`/.exec(message)?.[1]])
    );
  };
  const sandbox = listed(A, S, 'ready');
  expect(await findingsWith(sandbox, listed(A, C, 'running'))).toEqual([]);
  expect(await findingsWith(sandbox, listed(A, C, 'exited', { survived: true }))).toEqual([['StrayProcess', 'kill 9']]);
  expect(await findingsWith(sandbox)).toEqual([['StrayProcess', 'kill 9']]);
  expect(await findingsWith(listed(A, T, 'stopped'))).toEqual([]);
});
