import { readdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { SETTINGS } from '../../pkg/config/settings.ts';
import { unlessAbsent } from '../../pkg/host/files.ts';
import { ownersNamed } from '../../pkg/inspect/owners.ts';
import type { Ledger } from '../../pkg/model/ledger.ts';
import { type Owner, ownerKey } from '../../pkg/model/owner.ts';
import { explained } from '../../pkg/model/verdict.ts';
import type { TakenCommand } from '../../pkg/reconcile/audit.ts';
import { withoutFleet } from '../../pkg/reconcile/fleet-control.ts';
import { fleetWarnings } from '../../pkg/report/advice.ts';
import { ownersOnHost } from '../../pkg/reconcile/find-owners.ts';
import { LedgerStore } from '../../pkg/reconcile/ledger-store.ts';
import { amendLedger, paused, resumed, withHold, withOwners } from '../../pkg/reconcile/operator-commands.ts';
import { isTable, renderData } from '../../pkg/inspect/output.ts';
import { stdout } from '../../pkg/host/streams.ts';
import { asText } from '../../pkg/inspect/table.ts';
import { ownerLabel, printable } from '../../pkg/model/text.ts';
import { wakeAgent } from './agent.ts';
import { type Invocation, nodeOf, printRemarks } from './invocation.ts';
import { scanOnce, realMachine, stateDirOf, stateOf } from './machine.ts';
import { originOf, recordCommands } from './origin.ts';

const OWN_FILE = /^(ledger\.json|audit\.log|bell$|controller$|lock$)/;

/** A command that is stored under a mistyped `--state-dir` would reach no agent. */
function checkStateDir({ config: { stateDir }, flags }: Invocation): void {
  if (!flags.some((flag) => flag.startsWith('--state-dir=')) || resolve(stateDir) === SETTINGS.stateDir.default) return;
  let names: string[] | undefined;
  try {
    names = unlessAbsent(() => readdirSync(stateDir));
  } catch (error) {
    throw new Error(`--state-dir: ${explained(error)}`, { cause: error });
  }
  if (names && (names.length === 0 || names.some((name) => OWN_FILE.test(name)))) return;
  throw new Error(
    `--state-dir: ${stateDir} ${names ? 'contains no ledger' : 'does not exist'}, so nothing was changed. Give the directory that the agent uses. If the agent has never run, create its empty directory first.`,
  );
}

async function store(call: Invocation, amend: (ledger: Ledger) => Ledger, given: TakenCommand[]): Promise<Ledger> {
  const ledger = await amendLedger(stateOf(call), amend);
  await recordCommands(stateDirOf(call), given);
  wakeAgent(stateDirOf(call));
  return ledger;
}

/** Searches the ledger, then the host, and asks the servers only about a name that neither has. */
async function findOwners(call: Invocation, scan: () => Promise<Ledger>): Promise<Owner[]> {
  const ownersIn = ({ owners }: Ledger): Owner[] => Object.values(owners).map(({ owner }) => owner);
  const places: ((names: readonly string[]) => Promise<Owner[]>)[] = [
    async () => ownersIn(await new LedgerStore(stateOf(call).ledger).load()),
    async (names) => ownersOnHost(await realMachine(call), names),
    async () => ownersIn(await scan()),
  ];
  const found = new Map<string, Owner[]>();
  const missing = (): string[] => call.owners.filter((name) => !found.has(name));
  for (const place of places) {
    const owners = missing().length > 0 ? await place(missing()) : [];
    for (const name of missing()) {
      const [match] = ownersNamed(name, oncePerId(owners));
      const named = owners.filter(({ id }) => id === match?.owner.id);
      if (named.length > 0) found.set(name, named);
    }
  }
  const [unknown] = missing();
  if (unknown === undefined) return call.owners.flatMap((name) => found.get(name) ?? []);
  throw new Error(`no owner on this node matches "${unknown}". Run \`allocgc scan -o wide\` to list the IDs.`);
}

/** A full ID that was accepted without being seen on the host may be listed under two sources until the next pass. */
const oncePerId = (owners: readonly Owner[]): { owner: Owner }[] => [
  ...new Map(owners.map((owner) => [owner.id, { owner }])).values(),
];

/** Asks the servers for the names that the ledger lacks. The hold is in force already, whatever they answer. */
async function withNames(owners: readonly Owner[], scan: () => Promise<Ledger>): Promise<readonly Owner[]> {
  if (owners.every(({ name }) => name)) return owners;
  const ledger = await scan().catch(() => undefined);
  return owners.map((owner) => ledger?.owners[ownerKey(owner)]?.owner ?? owner);
}

async function setHold(call: Invocation, hold: boolean): Promise<number> {
  checkStateDir(call);
  const origin = originOf(call);
  let scanned: Promise<Ledger> | undefined;
  const scan = (): Promise<Ledger> => (scanned ??= scanOnce(call).then(({ ledger }) => ledger));
  const found = await findOwners(call, scan);
  const owners = oncePerId(found).map(({ owner }) => owner);
  const ids = owners.map(({ id }) => id);
  const given = owners.map((owner): TakenCommand => ({ command: hold ? 'hold' : 'release', owner, ...origin }));
  await store(call, (latest) => withHold(withOwners(latest, found), ids, hold), given);

  const { output } = call.config;
  const lines = owners.map((owner) => printable(`${ownerLabel(owner)} ${hold ? 'held' : 'released'}`));
  const results = (/json|yaml/.test(output) ? await withNames(owners, scan) : owners).map((owner) => ({ owner, hold }));
  stdout.write(isTable(output) ? asText(lines) : renderData(results, output, ({ owner }) => owner.id));
  return 0;
}

async function setPause(call: Invocation, pause: boolean): Promise<number> {
  checkStateDir(call);
  const origin = originOf(call);
  const { force } = call.options;
  const amend = pause ? paused : (ledger: Ledger): Ledger => resumed(force ? withoutFleet(ledger) : ledger);
  const { fleet } = await store(call, amend, [{ command: pause ? 'pause' : 'resume', ...origin }]);
  const [node, { output }] = [nodeOf(call), call.config];
  const line = `${printable(node)} ${pause ? 'paused' : 'resumed'}\n`;
  stdout.write(isTable(output) ? line : renderData([{ node, paused: pause, fleet }], output, () => node));
  const stops = pause ? [] : fleetWarnings(fleet);
  if (stops.length > 0) printRemarks([...stops, 'If this node has left its fleet, run `allocgc resume --force`.']);
  return 0;
}

export const hold = (call: Invocation): Promise<number> => setHold(call, true);
export const release = (call: Invocation): Promise<number> => setHold(call, false);
export const pause = (call: Invocation): Promise<number> => setPause(call, true);
export const resume = (call: Invocation): Promise<number> => setPause(call, false);
