// The checks of the ledger, the runtimes and the servers. `doctor` observes as a pass does, and writes nothing.
import { accessSync, constants, existsSync, statfsSync, type StatsFs } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { type Check, failed, ok, warning } from '../model/check.ts';
import { type Clock, within } from '../model/clock.ts';
import { isCollector, type Observation } from '../model/collector.ts';
import type { FleetControl } from '../model/fleet.ts';
import type { Ledger } from '../model/ledger.ts';
import {
  blindingFailure,
  blindness,
  daemonOf,
  kindsOf,
  readersOf,
  type ServerAnswer,
  type Source,
} from '../model/source.ts';
import { counted } from '../model/text.ts';
import { causeOf, messageOf } from '../model/verdict.ts';
import { encodeLedger } from '../reconcile/ledger-format.ts';
import type { LedgerStore } from '../reconcile/ledger-store.ts';
import { fleetWarnings, ledgerWarnings } from '../report/advice.ts';
import { remedyFor } from './remedies.ts';

const EXAMINE_MS = 20_000;
const STATE = 'state directory';
const LEAST_BYTES = 64 * 1024;
/** Room for both files of the audit log. */
const AMPLE_BYTES = 32 * 1024 * 1024;

type Disk = Pick<StatsFs, 'bsize' | 'blocks' | 'bavail' | 'files' | 'ffree'>;

/** The ledger is rewritten beside the old one, and the audit log grows before each step. */
export function diskSpace(path: string, disk: Disk, ledgerBytes: number): Check | undefined {
  const freeBytes = disk.bavail * disk.bsize;
  const remedy = 'Free some space there, or give a --state-dir on another disk.';
  const consequence = 'Nothing is removed while the ledger or the audit log cannot be written';
  // A file system that has no such limit reports a total of 0.
  if (disk.files > 0 && disk.ffree < 2)
    return failed(STATE, `the disk of ${path} has no free inodes. ${consequence}`, remedy);
  if (disk.blocks === 0 || freeBytes >= ledgerBytes + AMPLE_BYTES) return undefined;
  return freeBytes < ledgerBytes + LEAST_BYTES
    ? failed(STATE, `the disk of ${path} is full. ${consequence}`, remedy)
    : warning(STATE, `the disk of ${path} has only ${Math.floor(freeBytes / 1024)} KiB free`, remedy);
}

export async function stateDirectory(path: string, store: LedgerStore): Promise<{ checks: Check[]; ledger?: Ledger }> {
  try {
    let nearest = resolve(path);
    while (!existsSync(nearest)) nearest = dirname(nearest);
    accessSync(`${nearest}/.`, constants.W_OK);
    const ledger = await store.load();
    const complaints = [
      diskSpace(path, statfsSync(nearest), encodeLedger(ledger).length) ?? [],
      ledgerWarnings({ ...ledger, fleet: undefined }).map((trouble) =>
        warning(STATE, trouble, 'To allow removals again, run `allocgc resume`.'),
      ),
    ].flat();
    return { ledger, checks: complaints.length > 0 ? complaints : [ok(STATE, path)] };
  } catch (error) {
    return { checks: [failed(STATE, messageOf(error), 'Give a --state-dir that this user can read and write.')] };
  }
}

export const fleetSwitches = (control?: FleetControl): Check[] =>
  fleetWarnings(control).map((trouble) =>
    warning('fleet', trouble, "When its cause is gone, run `allocgc resume --fleet` with an operator's credentials."),
  );

export function listings(sources: readonly Source[], host: Observation, answers: readonly ServerAnswer[]): Check[] {
  const sourceOf = new Map(sources.flatMap(({ name, needs }) => needs.map((reader) => [reader, name] as const)));
  const required = [...sourceOf.keys()].filter((reader) => !daemonOf(reader));
  const failures = [...host.failures]
    .filter(([reader]) => !daemonOf(reader))
    .map(([reader, cause]) =>
      failed(
        cause.reason === 'RuntimeDown' ? 'runtime' : 'listings',
        cause.message,
        remedyFor(cause, sourceOf.get(reader) ?? ''),
      ),
    );
  const { length } = host.resources.filter(({ kind }) => kind === 'container');
  const hasRuntime =
    kindsOf(sources).includes('container') && !answers.some(({ blind }) => blind?.reason === 'WrongRuntime');
  return [
    ...(failures.length > 0 ? failures : [ok('listings', `all ${required.length} listings of this host can be read`)]),
    ...(hasRuntime && failures.length === 0 ? [ok('runtime', counted(length, 'container'))] : []),
    ...host.notes.map((note) => warning('listings', note, 'Fix it or remove it by hand.')),
  ];
}

/** Checks the daemons beside the scheduler, such as Consul, unless none of their kinds is collected. */
export async function optionalDaemons(
  sources: readonly Source[],
  host: Observation,
  collect: ReadonlySet<string>,
  clock: Clock,
): Promise<Check[]> {
  const checks: Check[] = [];
  for (const collector of readersOf(sources).filter(isCollector)) {
    const { optional, kinds } = collector;
    if (!optional || !kinds.some((kind) => collect.has(kind))) continue;
    const fail = (message: string): Check[] => [failed(optional.name, message, optional.remedy)];
    const examine = (): Promise<Check[]> =>
      within(clock, EXAMINE_MS, optional.name, (signal) => optional.examine(signal));
    const failure = host.failures.get(collector);
    checks.push(
      ...(failure ? fail(failure.message) : await examine().catch((error: unknown) => fail(messageOf(error)))),
    );
  }
  return checks;
}

export async function server(
  source: Source,
  serverAnswer: ServerAnswer,
  host: Observation,
  clock: Clock,
): Promise<Check[]> {
  const name = `${source.name} server`;
  if (blindingFailure(source, host)) return [];
  const blind = blindness(serverAnswer);
  if (blind) return [failed(name, blind.message, remedyFor(blind, source.name))];
  const { cluster } = serverAnswer;
  const remedy = 'Unless the node was deleted, check that allocgc uses the right cluster.';
  const reached =
    cluster === undefined
      ? warning(name, 'the server answers, but does not know this node', remedy)
      : ok(name, `${cluster} answered for every workload on this node`);
  try {
    return [
      reached,
      ...(await within(clock, EXAMINE_MS, name, async (signal) => (await source.examine?.(host, signal)) ?? [])),
    ];
  } catch (error) {
    return [reached, failed(name, messageOf(error), remedyFor(causeOf(error, 'UnexpectedReply'), source.name))];
  }
}
