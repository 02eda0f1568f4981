// What `doctor` asks of the ledger, the runtimes and the servers. It takes the same look as a pass, and writes nothing.
import { accessSync, constants, existsSync, statfsSync, type StatsFs } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { type Check, failed, ok, warning } from '../model/check.ts';
import { type Clock, within } from '../model/clock.ts';
import type { Observation } from '../model/collector.ts';
import type { Ledger } from '../model/ledger.ts';
import type { Blindness } from '../model/reason.ts';
import { blindness, kindsOf, type ServerAnswer, type Source } from '../model/source.ts';
import { counted } from '../model/text.ts';
import { causeOf, messageOf } from '../model/verdict.ts';
import { encodeLedger } from '../reconcile/ledger-format.ts';
import type { LedgerStore } from '../reconcile/ledger-store.ts';
import { ledgerWarnings } from '../report/advice.ts';

const EXAMINE_MS = 20_000;
const STATE = 'state directory';
const LEAST_BYTES = 64 * 1024;
/** Room for both files of the audit log. */
const AMPLE_BYTES = 32 * 1024 * 1024;

type Disk = Pick<StatsFs, 'bsize' | 'blocks' | 'bavail' | 'files' | 'ffree'>;

const REMEDIES: Readonly<Record<string, string>> = {
  RuntimeDown: 'Start the runtime, or name its socket with DOCKER_HOST or --cri-endpoint.',
  FirewallUnreadable: 'Make `iptables-save` work on the host.',
  OutsideHost: "Run allocgc in the host's PID and network namespaces.",
  NoNodeId: 'Start the scheduler on this node once, or leave it out of --source.',
  ClientStarting: 'Try again in a moment.',
  NoLeader: 'Bring back a quorum of the servers. Until then, nothing is removed.',
  StaleReply: 'Ask the servers themselves, and no cache or proxy that allows stale reads.',
  UnexpectedReply: "Check that the address is the scheduler's own API.",
  Timeout: 'Find out what makes it slow.',
  WrongRuntime: "Give --cri-endpoint the kubelet's containerRuntimeEndpoint, or leave the flag out.",
  RateLimited: "allocgc waits as long as the server asks. If this lasts, raise the server's limit or --interval.",
  ReportsUnreadable: "Let the controller's account list leaks and nodereports, and check the API server.",
  HostUnreadable: 'Make that path readable for root.',
};

const VARIABLES = 'sudo drops variables: use sudo -E, or put them in /etc/allocgc/agent.env.';
const CONNECTING: Readonly<Record<string, string>> = {
  nomad: `Set NOMAD_ADDR, the NOMAD_* variables for TLS, and a NOMAD_TOKEN with the policy of \`allocgc doctor --print-policy\`. ${VARIABLES}`,
  swarm: `Name this swarm's managers with --swarm-manager, and their certificates with DOCKER_CERT_PATH. ${VARIABLES}`,
  kubernetes:
    "Give a --kubeconfig that may read pods, nodes and the namespace kube-system, and this Node's --node-name.",
};

/** The settings that choose a source's cluster. */
const CHOOSING: Readonly<Record<string, string>> = {
  nomad: 'NOMAD_ADDR and NOMAD_REGION',
  swarm: '--swarm-manager',
  kubernetes: '--kubeconfig and --node-name',
};

function remedyFor({ reason }: Blindness, source: string): string {
  const point = `Point ${CHOOSING[source] ?? 'allocgc'} at the cluster that this node belongs to.`;
  if (reason === 'OtherCluster')
    return `${point} Only if the node has moved, or its servers were built anew, start with an empty --state-dir, which forgets every hold.`;
  if (reason === 'UnknownNode') return `${point} If the node is new, wait until it has registered.`;
  return REMEDIES[reason] ?? CONNECTING[source] ?? '';
}

/** The ledger is written anew beside the old one, and the audit log grows before each step. */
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
      ledgerWarnings(ledger).map((trouble) => warning(STATE, trouble, 'When removals may go on: allocgc resume')),
    ].flat();
    return { ledger, checks: complaints.length > 0 ? complaints : [ok(STATE, path)] };
  } catch (error) {
    return { checks: [failed(STATE, messageOf(error), 'Give a --state-dir that this user can read and write.')] };
  }
}

export function listings(sources: readonly Source[], host: Observation, answers: readonly ServerAnswer[]): Check[] {
  const sourceOf = new Map(sources.flatMap(({ name, needs }) => needs.map((reader) => [reader, name] as const)));
  const failures = [...host.failures].map(([reader, cause]) =>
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
    ...(failures.length > 0 ? failures : [ok('listings', `all ${sourceOf.size} can be read`)]),
    ...(hasRuntime && failures.length === 0 ? [ok('runtime', counted(length, 'container'))] : []),
    ...host.notes.map((note) => warning('listings', note, 'Mend or remove it by hand.')),
  ];
}

export async function server(
  source: Source,
  serverAnswer: ServerAnswer,
  host: Observation,
  clock: Clock,
): Promise<Check[]> {
  const name = `${source.name} server`;
  if (source.needs.some((reader) => host.failures.has(reader))) return [];
  const blind = blindness(serverAnswer);
  if (blind) return [failed(name, blind.message, remedyFor(blind, source.name))];
  const answers =
    serverAnswer.cluster === undefined
      ? warning(
          name,
          'it answers, and does not know this node',
          'Unless the node was deleted, check that this is its cluster.',
        )
      : ok(name, `${serverAnswer.cluster} answers for every owner`);
  const more = await within(
    clock,
    EXAMINE_MS,
    name,
    async (signal) => (await source.examine?.(host, signal)) ?? [],
  ).catch((error: unknown) => [
    failed(name, messageOf(error), remedyFor(causeOf(error, 'UnexpectedReply'), source.name)),
  ]);
  return [answers, ...more];
}
