import type { Logger } from 'pino';
import { Collection } from '../fleet/collection.ts';
import { fenced, type LeaseOptions, type Term, terms } from '../fleet/election.ts';
import { nodeKey } from '../fleet/leak-objects.ts';
import { Reporter, type ReporterOptions } from '../fleet/reporter.ts';
import { markSilentAgents, staleCounts } from '../fleet/silent-agents.ts';
import type { Store } from '../fleet/store.ts';
import { type Clock, pause } from '../model/clock.ts';
import { type Ledger, openLeaks } from '../model/ledger.ts';
import type { Source } from '../model/source.ts';
import { messageOf } from '../model/verdict.ts';
import type { Policy } from '../plan/types.ts';
import type { Audit } from '../reconcile/audit.ts';
import { runLoop } from '../reconcile/loop.ts';
import { type Listener, type Machine, Reconciler } from '../reconcile/reconciler.ts';
import { allOf } from '../report/listeners.ts';
import type { Leak, NodeReport } from '../report/objects.ts';
import { respectingAgents } from './nomad/agent-holds.ts';
import { NOMAD } from './nomad/source.ts';
import { ledgerInMemory, ledgerOf, shareOfLeak, shareOfReport } from './stored-ledger.ts';

const RETRY_MS = 2000;
/** A new leader loses the part of a wait since the last pass, so a suspect gets this many passes in its grace period. */
const PASSES_IN_GRACE = 6;

/** What a replica is at present. A standby may have a `trouble` that keeps it from ever leading. */
export interface Role {
  readonly leads: boolean;
  readonly trouble?: string;
  readonly staleCounts?: () => Map<string, number>;
}

export interface ControllerParts {
  readonly store: Store;
  readonly clock: Clock;
  readonly log: Pick<Logger, 'info' | 'warn'>;
  readonly audit: Audit;
  /** The sources of one term. They write to a scheduler only while it lasts. */
  readonly sourcesFor: (term: Term) => readonly Source[];
  readonly listenerFor: () => Listener;
  readonly became: (role: Role) => void;
}

export interface ControllerOptions {
  readonly lease: LeaseOptions;
  readonly reporter: ReporterOptions;
  readonly policy: Policy;
  readonly intervalMs: number;
  readonly forgetAfterMs: number;
}

/** One replica: stands by, leads for a term, and stands by again, until `stop`. */
export async function runReplica(parts: ControllerParts, options: ControllerOptions, stop: AbortSignal): Promise<void> {
  const { store, clock, log, became } = parts;
  let leading = false;
  let trouble: string | undefined;
  const note = (error?: unknown): void => {
    const now = error === undefined ? undefined : messageOf(error);
    if (now !== undefined && trouble === undefined) log.warn(now);
    trouble = now;
    if (!leading) became({ leads: false, trouble });
  };

  for await (const term of terms(store, options.lease, clock, note, stop)) {
    leading = true;
    log.info('this replica is the leader');
    await lead(parts, options, term);
    leading = false;
    became({ leads: false, trouble });
    log.info('this replica is a standby');
  }
}

/** The agent's own loop, on a ledger that the last leader left in the objects. Returns when the term ends. */
async function lead(parts: ControllerParts, options: ControllerOptions, term: Term): Promise<void> {
  const { clock, log } = parts;
  const { policy, intervalMs } = options;
  const { node } = options.reporter;
  const store = fenced(parts.store, term);
  const listener = parts.listenerFor();
  const reports = new Collection<NodeReport>(store, { kind: 'NodeReport' });
  parts.became({ leads: true, staleCounts: () => staleCounts(reports) });
  // Without the last leader's holds, nothing may be done.
  let inherited: Ledger | undefined;
  while (!inherited) {
    if (term.signal.aborted) return;
    inherited = await inherit(store, nodeKey(node)).catch(async (error: unknown) => {
      during(term, listener).passed?.(error as Error, 0);
      return pause(clock, RETRY_MS).then(() => undefined);
    });
  }

  const shares = { ofLeak: shareOfLeak.bind(undefined, policy.graceMs), ofReport: shareOfReport };
  const reporter = new Reporter(store, { ...options.reporter, shares }, clock, log);
  const machine: Machine = {
    sources: parts.sourcesFor(term).map((one) => (one.name === NOMAD ? respectingAgents(one, store, node) : one)),
    clock,
    ledger: ledgerInMemory(inherited),
    lock: () => new Promise((resolve) => (term.check(), resolve(() => undefined))),
    audit: async (records) => (term.check(), parts.audit(records)),
    commands: reporter.commands,
  };
  const passAgain: Listener = {
    planned(passResult) {
      const waits = openLeaks(passResult).some(({ status }) => status.phase === 'Suspected');
      if (waits) reconciler.timer.wake(Math.max(1000, policy.graceMs / PASSES_IN_GRACE));
    },
  };
  const listeners = during(term, allOf(listener, reporter.listener, passAgain));
  const reconciler = new Reconciler(machine, policy, intervalMs, listeners);

  void markSilentAgents(reports, { ...options, clock, log }, term.signal);
  void reporter.start(reconciler.timer, term.signal).then(() => runLoop(reconciler, clock, intervalMs, term.signal));
  if (!term.signal.aborted) await new Promise((ended) => term.signal.addEventListener('abort', ended, { once: true }));
}

/** The ledger that the last leader left in its objects. */
async function inherit(store: Store, node: string): Promise<Ledger> {
  const [leaks, reports] = await Promise.all([
    store.list<Leak>({ kind: 'Leak', node }),
    store.list<NodeReport>({ kind: 'NodeReport', node }),
  ]);
  const shares = leaks.items.flatMap(({ status }) => status?.ledger ?? []);
  return ledgerOf(reports.items[0]?.status?.ledger, shares);
}

/** A pass may outlast its term, and its result is then out of date. */
const during = ({ signal }: Term, listener: Listener): Listener => ({
  ...listener,
  planned: (passResult) => (signal.aborted ? undefined : listener.planned?.(passResult)),
  passed: (result, durationMs) => (signal.aborted ? undefined : listener.passed?.(result, durationMs)),
});
