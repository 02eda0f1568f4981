import { expect, test } from '@jest/globals';
import { hookOf } from '../../../../pkg/plan/stop.ts';
import { preStopOf } from '../../../../pkg/source/kubernetes/pre-stop.ts';
import { A, C, cache, D, judge, listed, namespace, node, record, S, T } from './given.ts';

const noted = (handler: unknown) => ({
  'io.kubernetes.container.preStopHandler': typeof handler === 'string' ? handler : JSON.stringify(handler),
  'io.kubernetes.container.ports': '[{"containerPort":81},{"name":"admin","containerPort":9901}]',
});

test('sidecars stop last, in reverse order, within one period', async () => {
  const pass = node();
  const running = Object.entries({ first: T, second: D, main: C }).map(([task, id]) =>
    listed(A, id, 'running', { task }),
  );
  const containers = [listed(A, S, 'ready'), ...running];
  const initContainers = ['first', 'second'].map((name) => ({ name, restartPolicy: 'Always' }));
  const spec = { initContainers, terminationGracePeriodSeconds: 0 };
  await pass({ containers, records: [record(A, 'Running', undefined, spec)] });
  const tasks = [3, 2, 1].map((tier) => ({ tier, timeoutMs: 2000 }));
  expect((await pass({ containers })).of(A).verdict).toMatchObject({ stop: { periodMs: 1000, tasks } });
});

test("a hook is known without the pod's record, and stays out of the ledger", async () => {
  const httpHeaders = [{ name: 'Authorization', value: 'hunter2' }];
  const annotations = noted({ httpGet: { port: 'admin', path: '/quit', httpHeaders } });
  const { of } = await judge({
    containers: [listed(A, S, 'ready'), listed(A, C, 'running', { annotations, via: 'cri' })],
    caches: [cache(S, A)],
    namespaces: [namespace(['10.0.0.2'])],
    kubelet: { pods: new Set([A]) },
  });
  const request = { is: 'request', isTls: false, port: 9901, path: '/quit', headers: httpHeaders, held: ['10.0.0.2'] };
  expect(of(A).resources.flatMap((one) => hookOf(one)?.does ?? [])).toEqual([request]);
  expect(JSON.stringify([of(A).memo, of(A).verdict])).not.toContain('hunter2');
});

test.each([
  [{ exec: { command: ['a', 'b c'] } }, { is: 'command', command: ['a', 'b c'] }],
  [{ sleep: { seconds: 0 } }, { is: 'wait', ms: 0 }],
  [{ httpGet: { port: 443, scheme: 'HTTPS', host: '' } }, { is: 'request', port: 443, isTls: true, host: undefined }],
  [{ httpGet: { port: '8080' } }, { is: 'request', port: 8080, path: '/' }],
  [{ httpGet: { port: 'other' } }, { is: 'fail', why: 'the container has no such port' }],
  [{ httpGet: { port: 70_000 } }, { is: 'fail' }],
  [{ tcpSocket: { port: 80 } }, { is: 'fail' }],
  [{ exec: {} }, { is: 'fail' }],
  ['{"exec":', { is: 'fail' }],
])('the hook %j is read as %j', (handler, does) => {
  expect(preStopOf(noted(handler), [])?.does).toMatchObject(does);
});
