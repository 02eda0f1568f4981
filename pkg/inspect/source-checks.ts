// What `doctor` asks of the ledger, the runtimes and the servers. It takes the same look as a pass, and writes nothing.
import { accessSync, constants, existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { type Check, failed, ok, warning } from '../model/check.ts';
import { type Clock, within } from '../model/clock.ts';
import type { Ledger } from '../model/ledger.ts';
import { kindsOf, type Source, type Survey } from '../model/source.ts';
import { type Cause, causeOf, messageOf } from '../model/verdict.ts';
import type { LedgerStore } from '../reconcile/ledger-store.ts';
import type { Observed } from '../reconcile/observe.ts';
import { blindness } from '../reconcile/survey.ts';
import { counted, ledgerWarnings } from '../report/summary.ts';

const EXAMINE_MS = 20_000;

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
  HostUnreadable: 'Make that path readable for root.',
};

const VARIABLES = 'sudo drops variables: use sudo -E, or put them in /etc/allocgc/agent.env.';
const CONNECTING: Readonly<Record<string, string>> = {
  nomad: `Set NOMAD_ADDR, the NOMAD_* variables for TLS, and a NOMAD_TOKEN with the policy of \`allocgc doctor --print-policy\`. ${VARIABLES}`,
  swarm: `Name this swarm's managers with --swarm-manager, and their certificates with DOCKER_CERT_PATH. ${VARIABLES}`,
  kubernetes:
    "Give a --kubeconfig that may read pods, nodes and the namespace kube-system, and this Node's --node-name.",
};

const remedyFor = ({ reason }: Cause, source: string): string => REMEDIES[reason] ?? CONNECTING[source] ?? '';

export async function stateDirectory(path: string, store: LedgerStore): Promise<{ check: Check; ledger?: Ledger }> {
  const name = 'state directory';
  try {
    let nearest = resolve(path);
    while (!existsSync(nearest)) nearest = dirname(nearest);
    accessSync(`${nearest}/.`, constants.W_OK);
    const ledger = await store.load();
    const [trouble] = ledgerWarnings(ledger);
    return {
      ledger,
      check: trouble ? warning(name, trouble, 'When removals may go on: allocgc resume') : ok(name, path),
    };
  } catch (error) {
    return { check: failed(name, messageOf(error), 'Give a --state-dir that this user can read and write.') };
  }
}

export function listings(sources: readonly Source[], host: Observed): Check[] {
  const sourceOf = new Map(sources.flatMap(({ name, needs }) => needs.map((reader) => [reader, name] as const)));
  const failures = [...host.failures].map(([reader, cause]) =>
    failed(
      cause.reason === 'RuntimeDown' ? 'runtime' : 'listings',
      cause.message,
      remedyFor(cause, sourceOf.get(reader) ?? ''),
    ),
  );
  const { length } = host.resources.filter(({ kind }) => kind === 'container');
  const hasRuntime = kindsOf(sources).includes('container');
  return [
    ...(failures.length > 0 ? failures : [ok('listings', `all ${sourceOf.size} can be read`)]),
    ...(hasRuntime && failures.length === 0 ? [ok('runtime', counted(length, 'container'))] : []),
    ...host.notes.map((note) => warning('listings', note, 'Mend or remove it by hand.')),
  ];
}

export async function server(source: Source, survey: Survey, host: Observed, clock: Clock): Promise<Check[]> {
  const name = `${source.name} server`;
  if (source.needs.some((reader) => host.failures.has(reader))) return [];
  const blind = blindness(survey);
  if (blind) return [failed(name, blind.message, remedyFor(blind, source.name))];
  const answers =
    survey.cluster === undefined
      ? warning(
          name,
          'it answers, and does not know this node',
          'Unless the node was deleted, check that this is its cluster.',
        )
      : ok(name, `${survey.cluster} answers for every owner`);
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
