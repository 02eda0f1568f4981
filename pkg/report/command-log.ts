import type { Logger } from 'pino';
import { originText } from '../model/fleet.ts';
import { ownerLabel } from '../model/text.ts';
import { messageOf } from '../model/verdict.ts';
import { type CommandRecord, commandRecord } from '../reconcile/audit.ts';
import type { Listener } from '../reconcile/reconciler.ts';

/** Writes each command from the fleet's store to the log and to the audit log. A full disk must not keep a hold out. */
export const commandLog = (
  log: Pick<Logger, 'info' | 'warn'>,
  audit: (records: readonly CommandRecord[]) => Promise<void>,
): Listener => ({
  commanded(taken) {
    for (const { command, owner, refused, ...origin } of taken) {
      const what = `the command ${command}${owner ? ` ${ownerLabel(owner)}` : ''}${originText(origin)}`;
      if (refused === undefined) log.info(`took up ${what}`);
      else log.warn(`refused ${what}: ${refused}`);
    }
    audit(taken.map((one) => commandRecord(one, new Date()))).catch((error: unknown) => log.warn(messageOf(error)));
  },
});
