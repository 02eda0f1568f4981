import { expect, test } from '@jest/globals';
import { cri } from '../../../pkg/collector/cri/cri.ts';
import { systemClock } from '../../../pkg/host/clock.ts';
import { hostAt } from '../../../pkg/host/host.ts';
import { observe } from '../../../pkg/reconcile/observe.ts';
import { signal } from '../given.ts';
import { standIn } from './grpc-server.ts';

test("the runtime is told a container's real stop timeout, in seconds", async () => {
  const runtime = await standIn(
    'cri.sock',
    ...['Status', 'StopContainer'].map((name) => `/runtime.v1.RuntimeService/${name}`),
  );
  const { containers, networks } = cri(hostAt(''), () => runtime.socket);
  await observe([networks], systemClock);
  await containers.kill!({ id: 'c' } as never, undefined, signal, 45_000);
  // Field 1 is the ID, and field 2 the timeout.
  expect([...runtime.requests.at(-1)!]).toEqual([0x0a, 1, 'c'.charCodeAt(0), 0x10, 45]);
}, 30_000);
