import { Engine } from '../../pkg/collector/docker/engine.ts';
import { PodmanEvents } from '../../pkg/collector/podman/events.ts';
import { lockHost } from '../../pkg/host/flock.ts';
import { localHost } from '../../pkg/host/host.ts';
import { inPod } from '../../pkg/source/kubernetes/connection.ts';
import { LedgerStore } from '../../pkg/reconcile/ledger-store.ts';
import { type Machine, Reconciler } from '../../pkg/reconcile/reconciler.ts';
import type { PassResult } from '../../pkg/reconcile/source-planner.ts';
import { type Invocation, policyOf } from './invocation.ts';
import { createSources, type Runtimes } from './sources.ts';
import { controllerOnDisk, controllerStateDir, stateIn } from './state.ts';

export const stateDirOf = ({ config, forController }: Invocation): string =>
  forController ? controllerStateDir(config) : config.stateDir;

/** The ledger that a command is about, with its lock and audit log. */
export function stateOf({ config, forController }: Invocation): Omit<Machine, 'sources'> {
  if (!forController) return stateIn(config.stateDir, () => lockHost(localHost()));
  if (config.reporter === 'nomad') {
    throw new Error(
      `--controller: with --reporter nomad, the controller keeps its ledger in Nomad. Use \`--fleet --node ${config.leaseName}\`.`,
    );
  }
  if (config.reporter === 'on' && (config.kubeconfig ?? inPod(process.env))) {
    throw new Error(
      `--controller: in a cluster, the controller keeps its ledger in its objects. Run \`kubectl get leaks -l allocgc.dev/node=${config.leaseName}\`.`,
    );
  }
  return controllerOnDisk(config);
}

/** Wires the loop to the real host, or to the schedulers' servers. */
export async function realMachine(
  call: Invocation,
  justRead = new Map<unknown, unknown>(),
): Promise<Machine & { runtimes: Runtimes }> {
  const { config, forController, hook } = call;
  const state = stateOf(call);
  const host = localHost();
  const runtimes = { engine: new Engine(host), podmanEvents: new PodmanEvents(host) };
  // A pass reports a ledger that cannot be read.
  const storedCluster = (): Promise<string | undefined> =>
    new LedgerStore(state.ledger).load().then(
      ({ clusters }) => clusters.kubernetes,
      () => undefined,
    );
  const sources = forController
    ? (await import('./cluster-machine.ts')).clusterSources(config)()
    : await createSources(config, host, runtimes, storedCluster, justRead);
  return { ...state, sources, hook, runtimes };
}

/** The one pass of a command that removes nothing. It does not list again the processes that showed the schedulers. */
export async function scanOnce(call: Invocation): Promise<PassResult> {
  const justRead = new Map<unknown, unknown>();
  const machine = await realMachine(call, justRead);
  return new Reconciler(machine, { ...policyOf(call.config), mode: 'scan' }, call.config.interval).scan(
    undefined,
    justRead,
  );
}
