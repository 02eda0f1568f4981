import { type Break } from '../break.ts';

// prettier-ignore
export const BREAKS: Break[] = [
  { rule: 1, what: 'the server is not asked again before a stage', file: 'pkg/reconcile/reconciler.ts', tests: 'safety',
    from: 'const { work } = await this.#look();', to: 'const work = expected;' },
  { rule: 1, what: 'a cluster that never knew this node is believed', file: 'pkg/reconcile/survey.ts', tests: 'schedulers',
    from: 'cluster.hint !== undefined', to: 'false' },
  { rule: 3, what: "host-local's lock is not taken", file: 'pkg/reconcile/reconciler.ts', tests: 'safety', simulated: 'nomad',
    from: 'if (guard) release =', to: 'if (false) release =' },
  { rule: 4, what: 'a failed listing counts as empty', file: 'pkg/reconcile/survey.ts', tests: 'safety', simulated: 'nomad',
    from: 'if (unreadable)', to: 'if (false)' },
  { rule: 5, what: 'time while no agent ran counts', file: 'pkg/reconcile/reconciler.ts', tests: 'safety',
    from: 'Math.max(lookedAt, ledger.tickedAt)', to: 'ledger.tickedAt' },
  { rule: 9, what: "an object's approval covers whatever the verdict has become", file: 'pkg/reconcile/object-say.ts', tests: 'object-say',
    from: 'verdict: shown.verdict', to: "verdict: 'Forgotten'" },
  { rule: 9, what: 'an approval outlasts its object', file: 'pkg/reconcile/object-say.ts', tests: 'object-say',
    from: '!standing.has(by)', to: 'false' },
  { rule: 9, what: 'a hold ends with its object', file: 'pkg/reconcile/object-say.ts', tests: 'object-say', simulated: 'nomad',
    from: 'if (hold === before?.hold) return undefined;', to: 'if (!before) return hold === true;' },
  { rule: 9, what: 'an object that is made approved approves', file: 'pkg/report/kubernetes/reporter.ts', tests: 'object-say',
    from: ' && generation > observedGeneration', to: '' },
];
