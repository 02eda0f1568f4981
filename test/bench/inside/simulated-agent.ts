// The product's loop and reporter, for a node that has at most one leak, which never changes.
import { randomUUID } from 'node:crypto';
import { ledgerInMemory } from '../../../pkg/fleet/kubernetes/stored-ledger.ts';
import { Reporter } from '../../../pkg/fleet/reporter.ts';
import type { Store } from '../../../pkg/fleet/store.ts';
import { systemClock } from '../../../pkg/host/clock.ts';
import { EMPTY_LEDGER } from '../../../pkg/model/ledger.ts';
import { DEFAULT_KINDS } from '../../../pkg/model/resource.ts';
import type { Source } from '../../../pkg/model/source.ts';
import type { LedgerFile } from '../../../pkg/reconcile/ledger-store.ts';
import { runLoop, spreadStart } from '../../../pkg/reconcile/loop.ts';
import { type Listener, Reconciler } from '../../../pkg/reconcile/reconciler.ts';
import { allOf } from '../../../pkg/report/listeners.ts';
import { createLogger } from '../../../pkg/report/log.ts';
import { judgeUnused, type UnusedResources, unusedResources } from '../../../pkg/source/verdicts.ts';

const policy = { mode: 'report', graceMs: 0, collect: new Set(DEFAULT_KINDS), maxBackoffMs: 0 } as const;
const log = createLogger('warn');

interface Options {
  readonly node: string;
  readonly nodeId?: string;
  readonly intervalMs: number;
  readonly heartbeatMs: number;
  readonly leaks: () => boolean;
  readonly listener?: Listener;
  /** What an agent that starts again finds on its node. */
  readonly kept?: { readonly leakId: string; readonly ledger: LedgerFile };
  /** A pod waits a random time before its first request. */
  readonly isPod?: boolean;
}

export async function startAgent(store: Store, given: Options): Promise<void> {
  const { intervalMs, leaks, listener = {}, kept, isPod, ...own } = given;
  const { leakId, ledger } = kept ?? { leakId: randomUUID(), ledger: ledgerInMemory(EMPTY_LEDGER) };
  const leak = unusedResources('nomad', leakId, [{ kind: 'ip-lease', id: 'lease', detail: '', step: 'lease' }]);
  const source: Source<UnusedResources> = {
    name: 'nomad',
    needs: [],
    isId: () => true,
    attribute: () => (leaks() ? [leak] : []),
    judge: async (all) => ({ judged: all.map(judgeUnused), claims: [], cluster: { id: 'lab', knowsNode: true } }),
  };
  const options = { ...own, mode: 'report', version: 'bench', sources: ['nomad'], maxObjects: 100 };
  const reporter = new Reporter(store, options, systemClock, log);
  const machine = {
    sources: [source],
    clock: systemClock,
    ledger,
    audit: async () => undefined,
    lock: async () => () => undefined,
    commands: reporter.commands,
  };
  const reconciler = new Reconciler(machine, policy, intervalMs, allOf(reporter.listener, listener));
  const { signal } = new AbortController();
  if (isPod) await spreadStart(reconciler.timer, systemClock, { intervalMs, isPod }, signal);
  await reporter.start(reconciler.timer, signal);
  void runLoop(reconciler, systemClock, intervalMs, signal);
}
