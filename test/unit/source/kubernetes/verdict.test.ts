import { describe, expect, test } from '@jest/globals';
import {
  A,
  B,
  C,
  cache,
  D,
  type Given,
  judge,
  listed,
  mount,
  namespace,
  node,
  process,
  published,
  record,
  ROOT,
  rules,
  S,
  T,
} from './given.ts';

describe('a deleted pod', () => {
  const other = { records: [record(B, 'Running')], containers: [listed(B, T, 'ready'), listed(B, D, 'running')] };
  const token = mount(`${ROOT}/pods/${A}/volumes/kubernetes.io~projected/token`);
  const leftovers = { ...other, mounts: [token], volumes: [published(A)] };
  const cgroups = [`/kubepods/burstable/pod${A}/${C}`];

  test.each<[string, Given]>([
    ['runs in its cgroup', { processes: [process(9, { cgroups }), process(8, { container: D })] }],
    [
      'runs in its cgroup',
      {
        processes: [process(9, { container: C })],
        containers: [...other.containers, listed(A, S, 'stopped'), listed(A, C, 'exited', { survived: true })],
      },
    ],
    [
      'runs in its network namespace',
      {
        containers: [...other.containers, listed(A, S, 'ready')],
        caches: [cache(S, A)],
        namespaces: [namespace([], [process(9)])],
      },
    ],
    ['has its directory mounted', { binders: { [`${ROOT}/pods/${A}`]: [process(9)] } }],
    ['has one of its volumes mounted', { binders: { [published(A).id]: [process(9)] } }],
    ['has one of its volumes mounted', { binders: { [token.id]: [process(9)] } }],
  ])('still runs while a process that the runtime does not list %s', async (how, given) => {
    expect((await judge({ ...leftovers, ...given })).of(A).occupants).toEqual([`process 9 (app) ${how}`]);
  });

  test('is dead although its sandbox runs, and another pod shares its volume', async () => {
    const { of } = await judge({
      ...leftovers,
      containers: [...other.containers, listed(A, S, 'ready')],
      processes: [process(9, { container: S, cgroups: [`/kubepods/pod${A}/${S}`] })],
      binders: { [published(A).id]: [process(8, { container: D })] },
    });
    expect([of(A).verdict.reason, of(A).occupants]).toEqual(['Forgotten', []]);
  });

  test('keeps its network when the runtime forgets a sandbox in which a process runs', async () => {
    const pass = node();
    const host = { rules: [rules(S, 80)], namespaces: [namespace(['10.0.0.2'], [process(9, { container: S })])] };
    await pass({ ...host, containers: [listed(A, S, 'ready')], records: [record(A, 'Running')] });
    const { of, leaks } = await pass({ ...host, ...other });
    expect([leaks, of(A).occupants]).toEqual([[A], ['process 9 (app) runs in its network namespace']]);
  });

  test('rule 1: is still looked up when its containers have gone, although its record was never seen', async () => {
    const pass = node();
    await pass({ rules: [rules(S, 80)], containers: [listed(A, S, 'stopped')] });
    expect((await pass({ rules: [rules(S, 80)] })).lookups).toEqual([A]);
  });

  test('rule 9: has the vanished sandbox that names it, so that its hold or its exemption covers that', async () => {
    const sandbox = { rules: [rules(S, 80)], caches: [cache(S, A)] };
    const { leaks, of } = await judge({ ...sandbox, mounts: [token] });
    expect([leaks, of(A).resources.map(({ kind }) => kind)]).toEqual([[A], ['iptables', 'cni-cache', 'mount']]);
    expect((await judge(sandbox)).of(`sandbox-${S}`).owner).toMatchObject({ name: A, namespace: 'default' });
  });

  test('has its own termination period for its stop', async () => {
    const pass = node();
    const containers = [listed(A, S, 'ready'), listed(A, C, 'running')];
    await pass({ containers, records: [record(A, 'Running', undefined, { terminationGracePeriodSeconds: 45 })] });
    expect((await pass({ containers })).of(A).verdict).toMatchObject({ stop: { periodMs: 45_000 } });
  });

  test('keeps its data, and only that, when the API server has gone back to before it', async () => {
    const scratch = mount(`${ROOT}/pods/${A}/volumes/kubernetes.io~empty-dir/scratch`);
    const inline = published(A, { data: true });
    const host = { mounts: [token, scratch], volumes: [inline] };
    const heldAt = async (version: number) => {
      const pass = node();
      await pass({ ...host, records: [record(A, 'Pending')] });
      const { verdict, resources } = (await pass({ ...host, version })).of(A);
      const holds = verdict.is === 'unwanted' ? verdict.holds : [];
      return holds.map(({ reason, keeps }) => [reason, ...resources.filter(keeps!).map(({ id }) => id)]);
    };
    expect([await heldAt(99), await heldAt(3)]).toEqual([[], [['IndexRewound', scratch.id, inline.id]]]);
  });
});
