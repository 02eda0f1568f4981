import type { Origin, Shown } from '../model/fleet.ts';
import type { AppliedCommand, Entry, Ledger } from '../model/ledger.ts';
import type { TakenCommand } from './audit.ts';
import { resumed, unapproved, withApproval, withoutApprovals } from './operator-commands.ts';

/** The spec of one Kubernetes object. */
export interface OperatorCommand extends AppliedCommand {
  readonly name: string;
  /** The leak as the object showed it when its spec changed. Absent once the object has answered that change. */
  readonly shown?: Shown;
  /** Who last wrote each field. */
  readonly origins?: { readonly approved?: Origin; readonly hold?: Origin };
}

/**
 * Safety rule 9: takes in what has changed on the objects since the ledger last applied them. A hold outlasts its object;
 * an approval does not. So deleting an object can only ever prevent a removal.
 */
export function withObjects(ledger: Ledger, commands: readonly OperatorCommand[]): Ledger {
  const owners = { ...ledger.owners };
  const applied: Record<string, AppliedCommand> = {};
  // When the node's own report has changed, a pause may have begun or ended, before or after an approval.
  const mayBePaused =
    ledger.paused || commands.some((command) => command.owner === undefined && hasChanged(command, ledger));
  let next = ledger;
  for (const command of commands) {
    const { name, owner, uid, generation, approved } = command;
    const before = lastApplied(ledger, command);
    if (before && before.generation > generation) {
      applied[name] = before;
      continue;
    }
    const hold = changedHold(command, before);
    applied[name] = { owner, uid, generation, approved, hold: command.hold };
    if (owner === undefined) {
      if (hold !== undefined) next = hold ? { ...next, paused: true } : resumed(next);
      continue;
    }
    const entry = owners[owner];
    // A hold on an owner that the ledger lacks counts as new again when it has one.
    if (!entry) applied[name] = { owner, uid, generation, approved, hold: false };
    else {
      const held = hold === undefined ? entry : { ...entry, hold: hold || undefined };
      owners[owner] = approved && !before?.approved && !mayBePaused ? approve(held, command) : held;
    }
  }
  next = { ...next, owners: withoutWithdrawn(owners, Object.values(applied)), applied };
  return next.paused || ledger.paused ? withoutApprovals(next) : next;
}

/** The objects with a hold or a pause that the ledger does not have yet. */
export const newHolds = (ledger: Ledger, commands: readonly OperatorCommand[]): OperatorCommand[] =>
  commands.filter((command) => {
    const before = lastApplied(ledger, command);
    return changedHold(command, before) === true && (before?.generation ?? 0) <= command.generation;
  });

type Version = Pick<OperatorCommand, 'name' | 'uid' | 'generation'>;

const lastApplied = ({ applied }: Pick<Ledger, 'applied'>, { name, uid }: Version): AppliedCommand | undefined =>
  applied?.[name]?.uid === uid ? applied[name] : undefined;

const hasChanged = (command: OperatorCommand, ledger: Ledger): boolean =>
  command.generation > (lastApplied(ledger, command)?.generation ?? 1);

function withoutWithdrawn(owners: Ledger['owners'], applied: readonly AppliedCommand[]): Ledger['owners'] {
  const approving = new Set(applied.flatMap(({ uid, approved }) => (approved ? [uid] : [])));
  const next = { ...owners };
  for (const [key, entry] of Object.entries(owners)) {
    const by = entry.wait?.approval?.by;
    if (by !== undefined && !approving.has(by)) next[key] = unapproved(entry);
  }
  return next;
}

/** An object that is seen for the first time releases nothing: its spec may only be what it was created with. */
function changedHold({ hold }: OperatorCommand, before: AppliedCommand | undefined): boolean | undefined {
  if (hold === before?.hold) return undefined;
  if (hold === true) return true;
  return before && before.hold !== false ? false : undefined;
}

const approve = (entry: Entry, { uid, shown, origins }: OperatorCommand): Entry =>
  (shown && withApproval(entry, shown, { by: uid, operator: origins?.approved?.by })) ?? entry;

export const isApplied = (ledger: Pick<Ledger, 'applied'>, object: Version): boolean =>
  (lastApplied(ledger, object)?.generation ?? 0) >= object.generation;

/** What the objects have changed between two ledgers, for the audit log. */
export function takenFromObjects(before: Ledger, after: Ledger, commands: readonly OperatorCommand[]): TakenCommand[] {
  const changes = (was = false, is = false, names: TakenCommand['command'][]): TakenCommand['command'][] =>
    was === is ? [] : names.slice(Number(was), Number(was) + 1);
  return commands.flatMap(({ owner: key, uid, origins }) => {
    if (key === undefined) {
      return changes(before.paused, after.paused, ['pause', 'resume']).map((command) => ({
        command,
        ...origins?.hold,
      }));
    }
    const [was, is] = [before.owners[key], after.owners[key]];
    const isApprovedHere = (entry?: Entry): boolean => entry?.wait?.approval?.by === uid;
    return [
      ...changes(was?.hold, is?.hold, ['hold', 'release']).map((command) => ({ command, ...origins?.hold })),
      ...changes(isApprovedHere(was), isApprovedHere(is), ['approve']).map((command) => ({
        command,
        ...origins?.approved,
      })),
    ].map((taken) => ({ ...taken, owner: is?.owner }));
  });
}
