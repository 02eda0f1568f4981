// What to type next about a leak, in the terms of the place where it is read.
import { type FleetControl, originText } from '../model/fleet.ts';
import { isBeingDeleted } from '../model/kinds/records.ts';
import type { Ledger, Status } from '../model/ledger.ts';
import { APPROVABLE_KINDS } from '../model/resource.ts';
import { quoted, shortId } from '../model/text.ts';
import { RULES } from '../plan/holds.ts';

/** The commands that act on one leak. */
export interface Commands {
  readonly approve: string;
  readonly release: string;
  readonly resume: string;
  /** Removes the kinds that `--collect` leaves out. */
  readonly collect: (kinds: string, withApproval: boolean) => string;
}

/** @param command completes what follows `allocgc` */
export const onNode = (id: string, command: (words: string) => string): Commands => ({
  approve: command(`sweep ${quoted(id)}`),
  release: command(`release ${quoted(shortId(id))}`),
  resume: command('resume'),
  collect: (kinds, withApproval) => command(`sweep --collect ${kinds}${withApproval ? ` ${quoted(id)}` : ''}`),
});

/** From any machine, through Nomad's Variables. */
export function withFleet(node: string, id: string): Commands {
  const command = (words: string): string => `allocgc ${words} --fleet --node ${quoted(node)}`;
  const local = onNode(id, command);
  const collect = onNode(id, (words) => `ssh ${quoted(node)} allocgc ${words}`).collect;
  return { ...local, approve: command(`approve ${quoted(id)}`), collect };
}

const patch = (object: string, spec: object): string =>
  `kubectl patch ${object} --type merge -p '${JSON.stringify({ spec })}'`;

export const inKubectl = (leak: string, report: string, id: string): Commands => ({
  approve: patch(`leak ${leak}`, { approved: true }),
  release: patch(`leak ${leak}`, { hold: false }),
  resume: patch(`nodereport ${report}`, { paused: false }),
  collect: onNode(id, (words) => `kubectl exec --namespace NAMESPACE AGENT_POD -- allocgc ${words}`).collect,
});

/** Undefined when there is nothing to type. */
export function adviceOn(
  { phase, because, heldBy, resources }: Status,
  isLeak: boolean,
  run: Commands,
): string | undefined {
  const kinds = [...new Set(resources.map(({ kind }) => kind))].join(',');
  if (phase === 'Reported' && kinds === 'volume-attachment')
    return resources.some(isBeingDeleted) ? undefined : `if it is off, \`${run.approve}\` deletes the attachment`;
  if (phase === 'Reported' || because === 'NotCollected') {
    if (!isLeak || heldBy === 'Exempt' || APPROVABLE_KINDS.includes(kinds)) return undefined;
    return `\`${run.collect(kinds, heldBy !== undefined)}\` removes what is left`;
  }
  if (because === 'NotEnforced') return `\`${run.approve}\` removes it`;
  if (phase !== 'Held') return undefined;
  if (because === 'OperatorHold') return `\`${run.release}\` ends the hold`;
  if (because === 'Paused') return `\`${run.resume}\` ends the pause`;
  if (because === 'FleetPaused') return '`allocgc resume --fleet` ends the pause';
  if (because === 'LedgerDamaged') return 'hold what must stay, then run `allocgc resume` on the node';
  const isReleased = Object.entries(RULES).some(([reason, { approvable }]) => reason === because && approvable);
  return isReleased ? `\`${run.approve}\` removes it anyway` : undefined;
}

export const damageWarning = (path: string): string =>
  `the ledger was damaged (kept as ${path}), and its holds are lost. Nothing is removed until you answer: hold what must stay, then \`allocgc resume\`.`;

/** What stops every removal on the node. */
export const ledgerWarnings = ({ damaged, paused, fleet }: Ledger): string[] => [
  ...(damaged === undefined ? [] : [damageWarning(damaged)]),
  ...(paused ? ['this node is paused: nothing is removed until `allocgc resume`.'] : []),
  ...fleetWarnings(fleet),
];

export const fleetWarnings = ({ pause, brake }: FleetControl = {}): string[] => [
  ...(pause?.isOn
    ? [`the fleet was paused${originText(pause)}: nothing is removed until \`allocgc resume --fleet\`.`]
    : []),
  ...(brake?.isOn
    ? [`the fleet brake was engaged${originText(brake)}: running leaks are held until \`allocgc resume --fleet\`.`]
    : []),
];
