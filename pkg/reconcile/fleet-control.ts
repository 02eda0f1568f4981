// Safety rules 6 and 9: how the ledger takes in the fleet's pause and brake.
import { type FleetControl, isEarlier, type Switch, SWITCHES, type SwitchName } from '../model/fleet.ts';
import type { Ledger } from '../model/ledger.ts';
import type { TakenCommand } from './audit.ts';
import { withoutPendingApprovals } from './operator-commands.ts';
import { withNewStamp } from './stamp.ts';

const COMMANDS = {
  pause: { on: 'pause-fleet', off: 'resume-fleet' },
  brake: { on: 'brake-fleet', off: 'release-fleet-brake' },
} as const;

/** A switch that is on always counts. But a store that was restored, or whose record was deleted, turns nothing off. */
function isNews(known: Switch | undefined, read: Switch | undefined): read is Switch {
  if (!read) return false;
  if (read.isOn === known?.isOn) return isEarlier(known, read);
  return read.isOn || !isEarlier(read, known);
}

/** The switches of which the store has a setting that the ledger lacks. */
export const newSwitches = ({ fleet }: Pick<Ledger, 'fleet'>, control: FleetControl = {}): [SwitchName, Switch][] =>
  SWITCHES.flatMap((name): [SwitchName, Switch][] => {
    const read = control[name];
    return isNews(fleet?.[name], read) ? [[name, read]] : [];
  });

export function withControl(before: Ledger, control?: FleetControl): { ledger: Ledger; taken: TakenCommand[] } {
  let ledger = before;
  const taken: TakenCommand[] = [];
  for (const [name, next] of newSwitches(before, control)) {
    ledger = { ...ledger, fleet: { ...ledger.fleet, [name]: next } };
    // Also when it is off now: it may have been on while this agent could not see it.
    if (name === 'pause') ledger = withNewStamp(withoutPendingApprovals(ledger));
    else if (!next.isOn) ledger = { ...ledger, forgotten: ledger.forgotten.map((one) => ({ ...one, released: true })) };
    const { isOn, ...origin } = next;
    if (isOn || before.fleet?.[name]?.isOn) taken.push({ command: COMMANDS[name][isOn ? 'on' : 'off'], ...origin });
  }
  return { ledger, taken };
}

/** For a node that has left its fleet. An agent that still reads the store takes the switches in again. */
export const withoutFleet = (ledger: Ledger): Ledger => withoutPendingApprovals({ ...ledger, fleet: undefined });
