import { Engine } from '../../pkg/collector/docker/engine.ts';
import { systemClock } from '../../pkg/host/clock.ts';
import { lockHost } from '../../pkg/host/flock.ts';
import { localHost } from '../../pkg/host/host.ts';
import { ledgerFile } from '../../pkg/host/ledger-file.ts';
import type { Machine } from '../../pkg/reconcile/reconciler.ts';
import { auditLog } from '../../pkg/report/audit-log.ts';
import type { Invocation } from './invocation.ts';
import { createSources } from './sources.ts';

/** Wires the loop to the real host. */
export async function realMachine({ config, hook }: Invocation): Promise<Machine & { engine: Engine }> {
  const host = localHost();
  const engine = new Engine(host);
  return {
    sources: await createSources(config, host, engine),
    clock: systemClock,
    ledger: ledgerFile(config.stateDir),
    audit: auditLog(config.stateDir),
    lock: () => lockHost(host),
    hook,
    engine,
  };
}
