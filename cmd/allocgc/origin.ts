// Who gives a command, and its line in the audit log.
import { hostname, userInfo } from 'node:os';
import { nonEmpty, parsed } from '../../pkg/config/values.ts';
import type { Origin } from '../../pkg/model/fleet.ts';
import { printable } from '../../pkg/model/text.ts';
import { messageOf } from '../../pkg/model/verdict.ts';
import { commandRecord, type TakenCommand } from '../../pkg/reconcile/audit.ts';
import { auditLog } from '../../pkg/report/audit-log.ts';
import { type Invocation, printRemarks } from './invocation.ts';

/** Every agent repeats the reason of a pause in its report and in each leak's message. */
const LONGEST_REASON = 200;

function reasonIn(text: string): string {
  if (text.length > LONGEST_REASON) throw new Error(`it is longer than ${LONGEST_REASON} characters`);
  return printable(nonEmpty(text.trim()));
}

function userName(): string {
  try {
    return process.env.SUDO_USER || userInfo().username;
  } catch {
    // In a container, a user often has no name.
    return `uid ${process.getuid?.() ?? 'unknown'}`;
  }
}

export const originOf = (
  { options }: Invocation,
  wallMs = Date.now(),
): Origin & { readonly by: string; readonly at: string } => ({
  by: printable(`${userName()}@${hostname()}`),
  at: new Date(wallMs).toISOString(),
  reason: parsed('--reason', options.reason, reasonIn),
});

/** It never fails, since a full disk must not keep a hold or a pause out. */
export async function recordCommands(stateDir: string, commands: readonly TakenCommand[]): Promise<void> {
  if (commands.length === 0) return;
  await auditLog(stateDir)(commands.map((command) => commandRecord(command, new Date()))).catch((error: unknown) =>
    printRemarks([`the command counts, but it is not recorded: ${messageOf(error)}`]),
  );
}
