// Safety rule 9: how the ledger takes in a list of commands that operators have sent to this node.
import type { NodeCommand, Origin, SentCommand } from '../model/fleet.ts';
import { isPaused, type Ledger } from '../model/ledger.ts';
import { ownerKey } from '../model/owner.ts';
import type { TakenCommand } from './audit.ts';
import { paused, resumed, withApproval, withHold, withOwners } from './operator-commands.ts';
import { hasStamp, isFromAnotherList, withNewStamp } from './stamp.ts';

/** More than a store's list can have, so that a restored list is known too. */
const REMEMBERED = 300;
const OUTDATED = 'a hold, a pause or the list of commands has changed since it was given';

export const untaken = ({ taken }: Pick<Ledger, 'taken'>, sent: readonly SentCommand[] = []): SentCommand[] =>
  sent.filter(({ id }) => !taken?.includes(id));

export const isStop = ({ action }: NodeCommand): boolean => action === 'hold' || action === 'pause';

/** The next ledger, or why the command changes nothing. */
export function withCommand(ledger: Ledger, command: NodeCommand & Origin): Ledger | string {
  if (!command.owner) return command.action === 'pause' ? paused(ledger) : resumed(ledger);
  const { owner } = command;
  if (command.action === 'hold') return withHold(withOwners(ledger, [owner]), [owner.id], true);
  const entry = ledger.owners[ownerKey(owner)];
  if (!entry) return 'it has nothing left on this node';
  if (command.action !== 'approve') return withHold(ledger, [owner.id], false);
  if (isPaused(ledger)) return `${ledger.paused ? 'this node' : 'the fleet'} is paused`;
  if (entry.hold) return 'an operator holds it';
  const approved = withApproval(entry, command.shown, { operator: command.by });
  if (!approved) return 'it is no longer the leak that was shown';
  return { ...ledger, owners: { ...ledger.owners, [ownerKey(owner)]: approved } };
}

export function withSent(before: Ledger, sent: readonly SentCommand[] = []): { ledger: Ledger; taken: TakenCommand[] } {
  let ledger = isFromAnotherList(before, sent, untaken(before, sent)[0]) ? withNewStamp(before) : before;
  const taken = untaken(before, sent).map((command): TakenCommand => {
    const isOutdated = !isStop(command) && !hasStamp(ledger, command);
    const next = isOutdated ? OUTDATED : withCommand(ledger, command);
    // The list keeps its own order, so a hold in it does not outdate a later release in it.
    if (typeof next !== 'string') ledger = { ...next, stamp: ledger.stamp };
    const { action, owner, by, at, reason } = command;
    return { command: action, owner, by, at, reason, refused: typeof next === 'string' ? next : undefined };
  });
  if (taken.length === 0) return { ledger, taken };
  const listed = sent.map(({ id }) => id);
  const earlier = before.taken?.filter((id) => !listed.includes(id)) ?? [];
  return { ledger: { ...ledger, taken: [...earlier, ...listed].slice(-Math.max(REMEMBERED, listed.length)) }, taken };
}
