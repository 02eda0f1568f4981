import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { type Role, runReplica } from '../../pkg/cluster/controller.ts';
import { systemClock as clock } from '../../pkg/host/clock.ts';
import { kindsOf } from '../../pkg/model/source.ts';
import type { AuditRecord, CommandRecord } from '../../pkg/reconcile/audit.ts';
import { runLoop } from '../../pkg/reconcile/loop.ts';
import { type Listener, Reconciler } from '../../pkg/reconcile/reconciler.ts';
import { commandLog } from '../../pkg/report/command-log.ts';
import { allOf } from '../../pkg/report/listeners.ts';
import { changeLog, createLogger } from '../../pkg/report/log.ts';
import { addControllerMetrics, addStoreMetrics, createMetrics } from '../../pkg/report/metrics.ts';
import { stderr } from '../../pkg/host/streams.ts';
import { onWake } from './agent.ts';
import { clusterSources } from './cluster-machine.ts';
import { type Invocation, policyOf } from './invocation.ts';
import { reporterOptions, serveRoutes, untilStopped } from './serve.ts';
import { controllerOnDisk, controllerStateDir } from './state.ts';
import { clusterOf, storeOf } from './stores.ts';
import { collectLessWhenLarge, keepHeapSmall } from './v8-options.ts';

export async function controller(call: Invocation): Promise<number> {
  keepHeapSmall();
  const { config, version } = call;
  const { mode, interval, leaseName } = config;
  const log = createLogger(config.logLevel);
  const client = await clusterOf(config);
  const store = await storeOf(config, client, 'controller');
  const sourcesFor = clusterSources(config, client);
  const sources = sourcesFor().map(({ name }) => name);
  const onDisk = store ? undefined : controllerOnDisk(config);
  // A directory that cannot be used should end the start, not fail each pass.
  (await onDisk?.lock())?.();

  let role: Role = { leads: !store };
  const metrics = createMetrics({ version, mode, sources, kinds: kindsOf(sourcesFor()) }, clock);
  addControllerMetrics(metrics.registry, () => ({ leads: role.leads, staleNodes: role.staleCounts?.() }));
  addStoreMetrics(metrics.registry, () => role.isFollowing?.());
  const routes = await serveRoutes(config, leaseName, metrics.registry);
  // With a store, the audit log is part of the controller's log, at a level that no setting hides.
  const audited = createLogger('info', stderr);
  const audit = (records: readonly (AuditRecord | CommandRecord)[]): Promise<void> =>
    Promise.resolve(
      records.forEach((record) =>
        audited.info({ audit: record }, 'step' in record ? `about to ${record.step}` : `command ${record.command}`),
      ),
    );
  const listenerFor = (): Listener =>
    allOf(commandLog(log, audit), changeLog(log), metrics.listener, routes.listener, collectLessWhenLarge);
  log.info({ version, mode, sources, listen: routes.server.address() }, `started; asking ${sources.join(', ')}`);

  return untilStopped(log, async (stop) => {
    if (onDisk) {
      const machine = { ...onDisk, sources: sourcesFor(), hook: call.hook };
      const reconciler = new Reconciler(machine, policyOf(config), interval, listenerFor());
      onWake(controllerStateDir(config), () => reconciler.timer.wake(0), stop);
      await runLoop(reconciler, clock, interval, stop);
    }
    if (!store) return;
    const became = (next: Role): void => {
      role = next;
      if (!next.leads) metrics.forget();
      routes.idle(next.leads ? 'no pass has ended yet' : next.trouble);
    };
    const options = {
      lease: { name: leaseName, identity: `${hostname()}_${randomUUID()}`, durationMs: config.leaseDuration },
      reporter: reporterOptions(call, leaseName, sources),
      policy: policyOf(config),
      intervalMs: interval,
      forgetAfterMs: config.forgetAfter,
    };
    const parts = { store, clock, log, audit, sourcesFor, listenerFor, became };
    await runReplica(parts, options, stop);
  });
}
