import type { FleetControl, SentCommand } from '../model/fleet.ts';
import { isFleetPaused, type Ledger } from '../model/ledger.ts';
import { ownerKey } from '../model/owner.ts';
import type { TakenCommand } from './audit.ts';
import { newSwitches, withControl } from './fleet-control.ts';
import { isApplied, newHolds, type OperatorCommand, takenFromObjects, withObjects } from './object-commands.ts';
import { withoutApprovals } from './operator-commands.ts';
import { isStop, untaken, withSent } from './sent-commands.ts';

/** What the fleet's store has for this node. A part is absent until it has been read, or if that store lacks it. */
export interface StoreCommands {
  readonly control?: FleetControl;
  /** On Kubernetes, operators edit the node's objects. */
  readonly objects?: readonly OperatorCommand[];
  /** On Nomad, they add to the node's list. */
  readonly sent?: readonly SentCommand[];
}

/** Pure: the ledger with all that is new in the store, and what that was. */
export function withCommands(before: Ledger, commands: StoreCommands = {}): { ledger: Ledger; taken: TakenCommand[] } {
  const { control, objects, sent } = commands;
  const controlled = withControl(before, control);
  const { ledger: listed, taken } = withSent(controlled.ledger, sent);
  taken.unshift(...controlled.taken);
  if (!objects) return { ledger: listed, taken };
  const edited = withObjects(listed, objects);
  // Safety rule 9: nothing shows whether an approval on an object came before or after the pause changed.
  const ledger =
    isFleetPaused(edited) || edited.fleet?.pause !== before.fleet?.pause ? withoutApprovals(edited) : edited;
  return { ledger, taken: [...taken, ...takenFromObjects(listed, ledger, objects)] };
}

/** Whether the store has anything that the ledger has not applied. */
export const isBehind = (ledger: Ledger, { control, objects = [], sent }: StoreCommands): boolean =>
  newSwitches(ledger, control).length > 0 ||
  untaken(ledger, sent).length > 0 ||
  objects.some((object) => !isApplied(ledger, object));

/** What in the store stops work, and is not in the ledger yet. */
export interface NewStops {
  readonly pause: boolean;
  readonly brake: boolean;
  /** The keys of the owners. */
  readonly holds: readonly string[];
}

export function newStops(ledger: Ledger, { control, objects = [], sent }: StoreCommands = {}): NewStops {
  const switches = new Map(newSwitches(ledger, control));
  const stopped = [
    ...newHolds(ledger, objects).map(({ owner }) => owner),
    ...untaken(ledger, sent)
      .filter(isStop)
      .map(({ owner }) => owner && ownerKey(owner)),
  ];
  return {
    pause: switches.get('pause')?.isOn === true || stopped.includes(undefined),
    brake: switches.get('brake')?.isOn === true,
    holds: stopped.flatMap((key) => key ?? []),
  };
}
