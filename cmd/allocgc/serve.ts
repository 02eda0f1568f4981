import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { Config } from '../../pkg/config/settings.ts';
import type { KubeClient } from '../../pkg/source/kubernetes/client.ts';
import { inPod, openClient } from '../../pkg/source/kubernetes/connection.ts';
import type { ReporterOptions } from '../../pkg/fleet/reporter.ts';
import { createRoutes, listen, type Routes } from '../../pkg/report/routes.ts';
import { catchSignals } from './exit.ts';
import type { Invocation } from './invocation.ts';

/** A pass that takes longer to stop is abandoned; the next start finishes its work. */
const SHUTDOWN_MS = 5000;

export function reporterOptions({ config, version }: Invocation, node: string, sources: string[]): ReporterOptions {
  // Only a pass moves the heartbeat.
  const heartbeatMs = Math.max(config.heartbeat, config.interval);
  return { node, sources, version, mode: config.mode, maxObjects: config.maxObjects, heartbeatMs };
}

/** The cluster to report to. `KUBECONFIG` alone never gives one: it may be an administrator's. */
export async function clusterOf({ kubeconfig, reporter }: Config): Promise<KubeClient | undefined> {
  if (reporter === 'off') return undefined;
  if (kubeconfig) return openClient({ path: kubeconfig });
  return inPod(process.env) ? openClient('pod') : undefined;
}

export async function serveRoutes(config: Config, node: string, registry: Registry): Promise<Routes> {
  const routes = createRoutes(node, registry);
  await listen(routes.server, '--listen', config.listen);
  if (config.metricsListen) await listen(routes.metricsServer, '--metrics-listen', config.metricsListen);
  return routes;
}

/** Runs a loop until SIGTERM or SIGINT, and returns the exit status. */
export async function untilStopped(log: Logger, loop: (stop: AbortSignal) => Promise<void>): Promise<number> {
  const stop = catchSignals();
  await Promise.race([loop(stop), once(stop, 'abort').then(() => sleep(SHUTDOWN_MS))]);
  log.info('stopped');
  return 0;
}
