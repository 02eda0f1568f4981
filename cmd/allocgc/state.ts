// Where a ledger, its lock and its audit log lie on disk.
import { mkdirSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Config } from '../../pkg/config/settings.ts';
import { systemClock } from '../../pkg/host/clock.ts';
import { lockHost } from '../../pkg/host/flock.ts';
import { hostAt } from '../../pkg/host/host.ts';
import { messageOf } from '../../pkg/model/verdict.ts';
import { ledgerFile } from '../../pkg/reconcile/ledger-file.ts';
import type { Machine } from '../../pkg/reconcile/reconciler.ts';
import { auditLog } from '../../pkg/report/audit-log.ts';

/** Apart from an agent's on the same host. */
export const controllerStateDir = ({ stateDir }: Config): string => resolve(stateDir, 'controller');

export function stateIn(directory: string, lock: Machine['lock']): Omit<Machine, 'sources'> {
  return { clock: systemClock, ledger: ledgerFile(directory), audit: auditLog(directory), lock };
}

/** The controller without a store: its ledger is on disk, and its lock lies beside that, so it needs no root. */
export function controllerOnDisk(config: Config): Omit<Machine, 'sources'> {
  const directory = controllerStateDir(config);
  const lock: Machine['lock'] = async () => {
    try {
      mkdirSync(directory, { recursive: true, mode: 0o700 });
    } catch (error) {
      const message = `--state-dir: ${messageOf(error)}. Give a directory that this user may write to.`;
      throw new Error(message, { cause: error });
    }
    return lockHost(hostAt(''), join(directory, 'lock'));
  };
  return stateIn(directory, lock);
}
