import { kindsOf, nodeIdOf } from '../../pkg/model/source.ts';
import { runLoop, spreadStart } from '../../pkg/reconcile/loop.ts';
import { observe } from '../../pkg/reconcile/observe.ts';
import { type Machine, Reconciler } from '../../pkg/reconcile/reconciler.ts';
import { Reporter } from '../../pkg/fleet/reporter.ts';
import { auditLog } from '../../pkg/report/audit-log.ts';
import { commandLog } from '../../pkg/report/command-log.ts';
import { allOf } from '../../pkg/report/listeners.ts';
import { changeLog, createLogger } from '../../pkg/report/log.ts';
import { addStoreMetrics, createMetrics } from '../../pkg/report/metrics.ts';
import { onWake } from './agent.ts';
import { type Invocation, nodeName, policyOf } from './invocation.ts';
import { realMachine } from './machine.ts';
import { reporterOptions, serveRoutes, untilStopped } from './serve.ts';
import { storeOf } from './stores.ts';
import { adaptToPasses } from './v8-options.ts';

/** A burst of container events costs one pass. */
const EVENT_DELAY_MS = 1500;

/** The node's commands are kept under its ID, and must be read before the first pass. */
async function nomadNodeId({ sources, clock }: Machine): Promise<string | undefined> {
  const source = sources.find(({ node }) => node);
  if (!source?.node)
    throw new Error('--reporter nomad: there is no Nomad client on this node, so it has no node ID to report under');
  return nodeIdOf(source, await observe([source.node], clock));
}

export async function run(call: Invocation): Promise<number> {
  const { config, version } = call;
  const { mode, interval } = config;
  const policy = policyOf(config);
  const node = nodeName(config);
  const machine = await realMachine(call);
  const log = createLogger(config.logLevel);
  const sources = machine.sources.map(({ name }) => name);
  const metrics = createMetrics({ version, mode, sources, kinds: kindsOf(machine.sources) }, machine.clock);
  const store = await storeOf(config);
  const nodeId = store?.name === 'nomad' ? await nomadNodeId(machine) : undefined;
  const reporter =
    store && new Reporter(store, { nodeId, ...reporterOptions(call, node, sources) }, machine.clock, log);
  addStoreMetrics(metrics.registry, () => reporter?.isFollowing);
  const routes = await serveRoutes(config, node, metrics.registry);
  const listener = allOf(
    commandLog(log, auditLog(config.stateDir)),
    changeLog(log),
    metrics.listener,
    routes.listener,
    adaptToPasses(),
    reporter?.listener ?? {},
  );
  const reconciler = new Reconciler({ ...machine, commands: reporter?.commands }, policy, interval, listener);

  const found = `${config.source ? 'asking' : 'found'} ${sources.join(', ')}`;
  const facts = { version, mode, sources, exempt: policy.exempt, reporter: Boolean(reporter) };
  log.info({ ...facts, listen: routes.server.address() }, `started; ${found}`);
  return untilStopped(log, async (stop) => {
    onWake(config.stateDir, () => reconciler.timer.wake(0), stop);
    if ([...sources, store?.name].includes('kubernetes')) {
      const isPod = process.env.KUBERNETES_SERVICE_HOST !== undefined;
      await spreadStart(reconciler.timer, machine.clock, { intervalMs: interval, isPod }, stop);
      if (stop.aborted) return;
    }
    const { engine, podmanEvents } = machine.runtimes;
    for (const runtime of [engine, podmanEvents]) runtime.watch(() => reconciler.timer.wake(EVENT_DELAY_MS), stop);
    await reporter?.start(reconciler.timer, stop);
    await Promise.all([runLoop(reconciler, machine.clock, interval, stop), reporter?.signOff(stop)]);
  });
}
