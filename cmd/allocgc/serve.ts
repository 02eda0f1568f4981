import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { Config } from '../../pkg/config/settings.ts';
import type { LinkOptions } from '../../pkg/fleet/store.ts';
import { createRoutes, listen, type Routes } from '../../pkg/report/routes.ts';
import { catchSignals } from './exit.ts';
import type { Invocation } from './invocation.ts';

/** A pass that takes longer to stop is abandoned; the next start finishes its work. */
const SHUTDOWN_MS = 5000;

export function reporterOptions({ config, version }: Invocation, node: string, sources: string[]): LinkOptions {
  // Only a pass moves the heartbeat.
  const heartbeatMs = Math.max(config.heartbeat, config.interval);
  return { node, sources, version, mode: config.mode, maxObjects: config.maxObjects, heartbeatMs };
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
