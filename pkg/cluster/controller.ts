import type { Logger } from 'pino';
import { type LeaseOptions, type Term, terms } from '../fleet/election.ts';
import { Reporter } from '../fleet/reporter.ts';
import { staleCounts } from '../fleet/silent-agents.ts';
import type { LinkOptions, Store } from '../fleet/store.ts';
import { keepFleet } from '../fleet/upkeep.ts';
import { type Clock, pause } from '../model/clock.ts';
import { openLeaks } from '../model/ledger.ts';
import type { Source } from '../model/source.ts';
import { messageOf } from '../model/verdict.ts';
import type { Policy } from '../plan/types.ts';
import type { Audit } from '../reconcile/audit.ts';
import type { LedgerFile } from '../reconcile/ledger-store.ts';
import { runLoop } from '../reconcile/loop.ts';
import { type Listener, type Machine, Reconciler } from '../reconcile/reconciler.ts';
import { allOf } from '../report/listeners.ts';
import { respectingNodeAgents } from './kubernetes/agent-holds.ts';
import { KUBERNETES } from './kubernetes/source.ts';
import { respectingAgents } from './nomad/agent-holds.ts';
import { NOMAD } from './nomad/source.ts';

const RETRY_MS = 2000;
/** A new leader loses the part of a wait since the last pass, so a suspect gets this many passes in its grace period. */
const PASSES_IN_GRACE = 6;

/** Judging and planning this many owners each take seconds. */
const BREAK = { owners: 10_000, ms: 250 };

/** What a replica is at present. A standby may have a `trouble` that keeps it from ever leading. */
export interface Role {
  readonly leads: boolean;
  readonly trouble?: string;
  readonly staleCounts?: () => Map<string, number>;
  readonly isFollowing?: () => boolean;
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
  readonly reporter: LinkOptions;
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

  const candidate = store.candidate(options.lease, clock);
  for await (const term of terms(candidate, options.lease, clock, note, stop)) {
    leading = true;
    log.info('this replica is the leader');
    await lead(parts, options, term, () => candidate.inherit(term, options.policy.graceMs));
    leading = false;
    became({ leads: false, trouble });
    log.info('this replica is a standby');
  }
}

/** The agent's own loop, on a ledger that the last leader left in the store. Returns when the term ends. */
async function lead(
  parts: ControllerParts,
  options: ControllerOptions,
  term: Term,
  inherit: () => Promise<LedgerFile>,
): Promise<void> {
  const { clock, log } = parts;
  const { policy, intervalMs } = options;
  const { node } = options.reporter;
  const store = parts.store.during(term);
  const listener = parts.listenerFor();
  const reporter = new Reporter(store, { ...options.reporter, controller: policy }, clock, log);
  const nodes = keepFleet({ ...options, store, control: reporter.control, by: node, clock, log }, term.signal);
  parts.became({
    leads: true,
    staleCounts: () => staleCounts(nodes.latest()),
    isFollowing: () => reporter.isFollowing,
  });
  // Without the last leader's holds, nothing may be done.
  let inherited: LedgerFile | undefined;
  while (!inherited) {
    if (term.signal.aborted) return;
    inherited = await inherit().catch(async (error: unknown) => {
      during(term, listener).passed?.(error as Error, 0);
      return pause(clock, RETRY_MS).then(() => undefined);
    });
  }

  const respectingHolds = (source: Source): Source => {
    if (source.name === NOMAD) return respectingAgents(source, store, node, nodes.current);
    return source.name === KUBERNETES ? respectingNodeAgents(source, store) : source;
  };
  const machine: Machine = {
    sources: parts.sourcesFor(term).map((source) => withBreak(respectingHolds(source), clock)),
    clock,
    ledger: inherited,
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

  void reporter.start(reconciler.timer, term.signal).then(() => runLoop(reconciler, clock, intervalMs, term.signal));
  if (!term.signal.aborted) await new Promise((ended) => term.signal.addEventListener('abort', ended, { once: true }));
}

/** Lets the lease be renewed between the verdicts and the plan. An answer that a step follows is not kept waiting. */
export const withBreak = (source: Source, clock: Clock): Source => ({
  ...source,
  async judge(owners, context) {
    const verdicts = await source.judge(owners, context);
    if (context.mayUseCache && owners.length >= BREAK.owners) await pause(clock, BREAK.ms);
    return verdicts;
  },
});

/** A pass may outlast its term, and its result is then out of date. */
const during = ({ signal }: Term, listener: Listener): Listener => ({
  ...listener,
  planned: (passResult) => (signal.aborted ? undefined : listener.planned?.(passResult)),
  passed: (result, durationMs) => (signal.aborted ? undefined : listener.passed?.(result, durationMs)),
});
