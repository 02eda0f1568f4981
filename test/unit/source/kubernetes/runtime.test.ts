import { describe, expect, test } from '@jest/globals';
import { A, B, C, D, DEAD_KUBELET, type Given, judge, listed, process, record, rules, S, T } from './given.ts';

describe('rule 4: the runtime', () => {
  const inPod = process(9, {
    cgroups: [`/kubepods.slice/kubepods-pod${A.replaceAll('-', '_')}.slice/crio-${C}.scope`],
  });

  test.each<[string, Given]>([
    ['the API server has a running pod', { records: [record(A, 'Running')] }],
    ['the kubelet is dead, and only a process shows a pod', { kubelet: DEAD_KUBELET, processes: [inPod] }],
    ['pods have no cgroups of their own', { processes: [process(9, { cgroups: [`/k8s.io/${C}`] })] }],
    ["it lists another kubelet's pods", { records: [record(A, 'Running')], containers: [listed(B, S, 'ready')] }],
  ])('is not believed when it lists none of the pods, and %s', async (_, given) => {
    await expect(judge(given)).rejects.toMatchObject({
      reason: 'WrongRuntime',
      message: expect.stringContaining('/run/cri.sock'),
    });
  });

  const mirror = record(
    B,
    'Running',
    undefined,
    {},
    { annotations: { 'kubernetes.io/config.mirror': 'f'.repeat(32) } },
  );
  test.each<[string, Given]>([
    ['no pod runs', { records: [record(A, 'Pending'), record(B, 'Succeeded')] }],
    [
      'it lists one of them',
      {
        processes: [inPod],
        containers: [listed(A, S, 'ready')],
        records: [record(A, 'Running'), record(B, 'Running')],
      },
    ],
    ['it lists the only one, a static pod', { records: [mirror], containers: [listed('f'.repeat(32), S, 'ready')] }],
    [
      'only a cluster in a container has pods',
      { processes: [process(9, { cgroups: [`/docker/${D}/kubepods/pod${A}/${C}`] })] },
    ],
  ])('is believed when %s', async (_, given) => {
    expect((await judge({ ...given, rules: [rules(T, 80)] })).leaks).toEqual([`sandbox-${T}`]);
  });
});
