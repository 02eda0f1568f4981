import { setTimeout as sleep } from 'node:timers/promises';
import { once } from 'node:events';
import { isCollector } from '../../pkg/model/collector.ts';
import { AGENT_MAX_BACKOFF_MS, runLoop } from '../../pkg/reconcile/loop.ts';
import { Reconciler } from '../../pkg/reconcile/reconciler.ts';
import { allOf } from '../../pkg/report/listeners.ts';
import { changeLog, createLogger } from '../../pkg/report/log.ts';
import { createMetrics } from '../../pkg/report/metrics.ts';
import { createRoutes, listen } from '../../pkg/report/server.ts';
import { type Invocation, nodeName } from './invocation.ts';
import { realMachine } from './machine.ts';

/** A burst of container events costs one pass. */
const EVENT_DELAY_MS = 1500;
/** A pass that takes longer to wind up is abandoned; the next start finishes its work. */
const SHUTDOWN_MS = 5000;

export async function run(call: Invocation): Promise<number> {
  const { config, version } = call;
  const { mode, grace, collect, interval } = config;
  const machine = await realMachine(call);
  const log = createLogger(config.logLevel);
  const sources = machine.sources.map(({ name }) => name);
  const kinds = [
    ...new Set(
      machine.sources.flatMap(({ needs }) => needs.filter(isCollector).flatMap((collector) => collector.kinds)),
    ),
  ];
  const metrics = createMetrics({ version, mode, sources, kinds }, machine.clock);
  const routes = createRoutes(nodeName(config), metrics.registry);
  await listen(routes.server, config.listen);

  const stop = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => stop.abort());
  const policy = { mode, graceMs: grace, collect, maxBackoffMs: AGENT_MAX_BACKOFF_MS };
  const reconciler = new Reconciler(
    machine,
    policy,
    interval,
    allOf(changeLog(log), metrics.listener, routes.listener),
  );
  machine.engine.watch(() => reconciler.alarm.ringWithin(EVENT_DELAY_MS), stop.signal);

  const found = `${config.source ? 'asking' : 'found'} ${sources.join(', ')}`;
  log.info({ version, mode, sources, listen: routes.server.address() }, `started; ${found}`);
  await Promise.race([
    runLoop(reconciler, machine.clock, interval, stop.signal),
    once(stop.signal, 'abort').then(() => sleep(SHUTDOWN_MS)),
  ]);
  log.info('stopped');
  return 0;
}
