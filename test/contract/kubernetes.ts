// kubernetes.ts SETUP: the contract, and what only this store does. KUBECONFIG is an administrator's.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { beforeEach, test } from 'node:test';
import { objectApi } from '../../pkg/fleet/kubernetes/api-client.ts';
import { kubernetesStore } from '../../pkg/fleet/kubernetes/store.ts';
import { EMPTY_LEDGER } from '../../pkg/model/ledger.ts';
import { withControl } from '../../pkg/reconcile/fleet-control.ts';
import { openClient } from '../../pkg/source/kubernetes/connection.ts';
import type { Kubernetes } from '../lab/kubernetes.ts';
import { Objects } from '../lab/objects.ts';
import { TOOLS } from '../lab/tools.ts';
import { sleep } from '../lab/wait.ts';
import { storeContract } from './contract.ts';
import { run } from './subject.ts';

/** The kubeconfig of each account. */
export type KubernetesSetup = Record<'here' | 'gone' | 'operator' | 'controller' | 'nobody', string>;

const setup: KubernetesSetup = JSON.parse(process.argv[2]);
const storeOf = async (path: string) => kubernetesStore(objectApi(await openClient({ path })));
const kubectl = (...args: string[]) => run(`${TOOLS}/k8s/bin/kubectl`, ...args);
const objects = new Objects({ kubectl } as Kubernetes);
const operator = await storeOf(setup.operator);
const [here, gone, controller, nobody] = await Promise.all(
  [setup.here, setup.gone, setup.controller, setup.nobody].map(storeOf),
);

beforeEach(() => kubectl('delete', 'leaks,nodereports,fleetcontrols,leases', '--all', '--namespace=allocgc'));

storeContract({
  here: { node: 'here', nodeId: randomUUID(), store: here },
  gone: { node: 'gone', nodeId: randomUUID(), store: gone },
  operator,
  operatorName: 'system:serviceaccount:default:ana',
  controller,
  nobody,
  leaseName: () => 'allocgc-controller',
  writes: () => objects.writes(),
});

for (const [clock, offsetMs] of Object.entries({ right: 0, ahead: 3600_000, behind: -3600_000 })) {
  test(`kubectl turns the pause both ways by its flag alone, after a writer whose clock is ${clock}`, async () => {
    let ledger = EMPTY_LEDGER;
    const inForce = async () => (ledger = withControl(ledger, await operator.readControl()).ledger).fleet?.pause;
    const patch = async (paused: boolean) => {
      await kubectl('patch', 'fleetcontrol', 'default', '--type=merge', '-p', JSON.stringify({ spec: { paused } }));
      const { isOn, by, reason } = (await inForce())!;
      assert.deepEqual({ isOn, by, reason }, { isOn: paused, by: 'kubectl-patch', reason: undefined });
    };
    for (const isOn of [true, false]) {
      const at = new Date(Date.now() + offsetMs).toISOString();
      const stored = await operator.setSwitch('pause', { isOn, by: 'ana', reason: 'restore', at });
      assert.deepEqual(await inForce(), stored);
      await patch(!isOn);
      await patch(isOn);
    }
  });
}

test('a setting that repeats what kubectl has set keeps its own name and reason', async () => {
  await operator.setSwitch('pause', { isOn: false, by: 'bo', at: new Date().toISOString() });
  await kubectl('patch', 'fleetcontrol', 'default', '--type=merge', '-p', '{"spec":{"paused":true}}');
  // The server's times are whole seconds.
  await sleep(1100);
  const to = { isOn: true, by: 'ana', reason: 'restore', at: new Date().toISOString() };
  await operator.setSwitch('pause', to);
  assert.deepEqual((await operator.readControl()).pause, to);
});
