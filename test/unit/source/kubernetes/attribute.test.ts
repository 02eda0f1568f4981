import { describe, expect, test } from '@jest/globals';
import { chainNames } from '../../../../pkg/collector/iptables/rule-sets.ts';
import { addressUse } from '../../../../pkg/model/use.ts';
import { MINUTE } from '../../given.ts';
import { A, B, cache, type Given, judge, listed, namespace, node, process, record, rules, S, T } from './given.ts';

describe('rule 12: the network of a sandbox that is not listed', () => {
  const lease = {
    kind: 'ip-lease',
    id: 'lease',
    network: 'pods',
    holder: S,
    address: '10.0.0.2',
    uses: [addressUse('10.0.0.2')],
  };
  const made = { leases: [lease], rules: [rules(S, 8080)], namespaces: [namespace(['10.0.0.2'])] };
  const starting = { ...made, records: [record(A, 'Pending', 8080)] };
  const chain = { kind: 'iptables', id: 'chain', tie: { by: 'chain', chain: chainNames('pods', S)[0] }, addresses: [] };

  test.each<[string, Given]>([
    ['has only a lease', { ...starting, rules: [], namespaces: [namespace([])] }],
    ['has only a chain', { ...starting, leases: [], rules: [chain], namespaces: [namespace([])] }],
    ['waits for a chained plugin', starting],
    ['waits for its image', { ...starting, caches: [cache(S, A)] }],
    [
      'has a pause process, and its lease elsewhere',
      {
        ...starting,
        leases: [],
        containers: [listed(B, T, 'ready')],
        namespaces: [namespace(['10.0.0.2'], [process(9, { container: S })])],
      },
    ],
    [
      'follows one that has stopped',
      { ...made, records: [record(A, 'Running', 8080)], containers: [listed(A, T, 'stopped')] },
    ],
    ["is a static pod's", { ...made, kubelet: { pods: new Set(['f'.repeat(32)]) } }],
  ])('is no leak while it %s', async (_, given) => {
    expect((await judge(given)).leaks.filter((id) => id !== B)).toEqual([]);
  });

  test.each<[string, Given]>([
    ['every pod has a ready sandbox', { ...starting, containers: [listed(A, T, 'ready')] }],
    ['it has no namespace', { ...starting, namespaces: [] }],
    ['its CNI result names another pod', { ...starting, caches: [cache(S, B)] }],
    ['the waiting pod asks for another port', { ...made, records: [record(A, 'Pending', 9000)] }],
    [
      "the waiting pod has the host's network",
      { ...made, records: [record(A, 'Pending', 8080, { hostNetwork: true })] },
    ],
    [
      "its port is a ready pod's",
      { ...starting, containers: [listed(A, T, 'ready')], kubelet: { pods: new Set([B]) } },
    ],
  ])('is a leak at once when %s', async (_, given) => {
    expect((await judge(given)).leaks).toEqual([`sandbox-${S}`]);
  });

  test.each([
    [undefined, 5 * MINUTE],
    [15 * MINUTE, 31 * MINUTE],
  ])('is a leak once no start can last so long, with a request timeout of %s ms', async (requestTimeoutMs, ms) => {
    const pass = node();
    const leaksAt = async (uptimeMs: number) =>
      (await pass({ ...starting, kubelet: { uptimeMs, requestTimeoutMs } })).leaks;
    expect([await leaksAt(7), await leaksAt(7 + ms), await leaksAt(8 + ms)]).toEqual([[], [], [`sandbox-${S}`]]);
  });
});
