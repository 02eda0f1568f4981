import { kindsOf } from '../../pkg/model/source.ts';
import { runLoop } from '../../pkg/reconcile/loop.ts';
import { Reconciler } from '../../pkg/reconcile/reconciler.ts';
import { kubernetesStore } from '../../pkg/fleet/kubernetes/store.ts';
import { Reporter } from '../../pkg/fleet/reporter.ts';
import { allOf } from '../../pkg/report/listeners.ts';
import { changeLog, createLogger } from '../../pkg/report/log.ts';
import { createMetrics } from '../../pkg/report/metrics.ts';
import { onWake } from './agent.ts';
import { type Invocation, nodeName, policyOf } from './invocation.ts';
import { realMachine } from './machine.ts';
import { clusterOf, reporterOptions, serveRoutes, untilStopped } from './serve.ts';

/** A burst of container events costs one pass. */
const EVENT_DELAY_MS = 1500;

export async function run(call: Invocation): Promise<number> {
  const { config, version } = call;
  const { mode, interval } = config;
  const policy = policyOf(config);
  const node = nodeName(config);
  const machine = await realMachine(call);
  const log = createLogger(config.logLevel);
  const sources = machine.sources.map(({ name }) => name);
  const metrics = createMetrics({ version, mode, sources, kinds: kindsOf(machine.sources) }, machine.clock);
  const cluster = await clusterOf(config);
  const reporter =
    cluster && new Reporter(kubernetesStore(cluster), reporterOptions(call, node, sources), machine.clock, log);
  const routes = await serveRoutes(config, node, metrics.registry);
  const listener = allOf(changeLog(log), metrics.listener, routes.listener, reporter?.listener ?? {});
  const reconciler = new Reconciler({ ...machine, commands: reporter?.commands }, policy, interval, listener);

  const found = `${config.source ? 'asking' : 'found'} ${sources.join(', ')}`;
  const facts = { version, mode, sources, exempt: policy.exempt, reporter: Boolean(reporter) };
  log.info({ ...facts, listen: routes.server.address() }, `started; ${found}`);
  return untilStopped(log, async (stop) => {
    const { engine, podmanEvents } = machine.runtimes;
    for (const runtime of [engine, podmanEvents]) runtime.watch(() => reconciler.timer.wake(EVENT_DELAY_MS), stop);
    onWake(config.stateDir, () => reconciler.timer.wake(0), stop);
    await reporter?.start(reconciler.timer, stop);
    await runLoop(reconciler, machine.clock, interval, stop);
  });
}
