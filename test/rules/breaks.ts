/** One way to break a safety rule: `from` stands exactly once in `file`, and becomes `to`. */
export interface Break {
  rule: number;
  what: string;
  file: string;
  from: string;
  to: string;
  /** The unit test files to run, as a pattern. */
  tests: string;
  /** The simulator must notice it too, with this scheduler. */
  simulated?: 'nomad' | 'swarm' | 'kubernetes';
}

const nomad = (name: string) => `pkg/source/nomad/${name}.ts`;
const kubernetes = (name: string) => `pkg/source/kubernetes/${name}.ts`;
const plan = (name: string) => `pkg/plan/${name}.ts`;

// prettier-ignore
export const BREAKS: Break[] = [
  { rule: 1, what: 'absence from the list condemns', file: nomad('hearing'), tests: 'safety', simulated: 'nomad',
    from: 'await this.#limit(() => this.#api.allocation(id))', to: 'listed ?? { index: Infinity }' },
  { rule: 1, what: "a follower's answer is believed", file: nomad('api'), tests: 'safety',
    from: "headers['x-nomad-lastcontact'] !== '0'", to: 'false' },
  { rule: 1, what: 'the server is not asked again before a stage', file: 'pkg/reconcile/reconciler.ts', tests: 'safety',
    from: 'const { work } = await this.#look();', to: 'const work = expected;' },
  { rule: 1, what: 'a supervised allocation is collected', file: nomad('verdict'), tests: 'verdicts', simulated: 'nomad',
    from: "said.reason !== 'Terminated' && isSupervised(facts)", to: 'false' },
  { rule: 1, what: 'the only copy is collected', file: nomad('verdict'), tests: 'verdicts', simulated: 'nomad',
    from: 'if (memo.last?.onlyCopy)', to: 'if (false)' },
  { rule: 1, what: 'a rewound index is overlooked', file: nomad('verdict'), tests: 'verdicts',
    from: 'if (memo.rewound)', to: 'if (false)' },
  { rule: 1, what: 'a cluster that never knew this node is believed', file: 'pkg/reconcile/survey.ts', tests: 'schedulers',
    from: 'cluster.hint !== undefined', to: 'false' },
  { rule: 1, what: "absence from Swarm's list condemns", file: 'pkg/source/swarm/source.ts', tests: 'schedulers', simulated: 'swarm',
    from: 'await limit(() => api.task(holding.owner.id))', to: 'record' },
  { rule: 1, what: "absence from Kubernetes' list condemns", file: kubernetes('source'), tests: 'schedulers', simulated: 'kubernetes',
    from: 'await limit(() => api.pod(namespace, name, id))', to: 'listed.get(id)' },
  { rule: 2, what: "another node's task counts as this engine's", file: 'pkg/source/swarm/verdict.ts', tests: 'schedulers', simulated: 'swarm',
    from: 'holding.labelledNode !== nodeId', to: 'false' },
  { rule: 2, what: 'a static pod is judged like any other', file: kubernetes('source'), tests: 'schedulers', simulated: 'kubernetes',
    from: 'if (holding.isStatic)', to: 'if (false)' },
  { rule: 3, what: 'a sandbox that is not listed has vanished, whoever holds its address', file: kubernetes('attribute'), tests: 'schedulers',
    from: 'processes.length > 0);', to: 'processes.length < 0);' },
  { rule: 2, what: 'a label is proof enough', file: nomad('verdict'), tests: 'safety', simulated: 'nomad',
    from: 'if (lacksProof(facts))', to: 'if (false)' },
  { rule: 3, what: 'other users are no veto', file: plan('veto'), tests: 'safety',
    from: 'resource.vetoedBy ?? []', to: '[]' },
  { rule: 3, what: "host-local's lock is not taken", file: 'pkg/reconcile/reconciler.ts', tests: 'safety', simulated: 'nomad',
    from: 'if (guard) release =', to: 'if (false) release =' },
  { rule: 3, what: 'a volume that is only asked for is unstaged', file: nomad('record'), tests: 'storage', simulated: 'nomad',
    from: "Type === 'csi'", to: 'Type === undefined' },
  { rule: 3, what: 'an owner that cannot be read is no veto', file: nomad('hearing'), tests: 'storage',
    from: 'uses: [UNSEEN]', to: 'uses: []' },
  { rule: 4, what: 'a failed listing counts as empty', file: 'pkg/reconcile/survey.ts', tests: 'safety', simulated: 'nomad',
    from: 'if (unreadable)', to: 'if (false)' },
  { rule: 5, what: 'there is no grace', file: plan('standing'), tests: 'safety', simulated: 'nomad',
    from: 'Math.max(0, graceMs - seenMs)', to: '0' },
  { rule: 5, what: 'blind time counts', file: plan('plan'), tests: 'safety',
    from: 'sighted: false', to: 'sighted: true' },
  { rule: 5, what: 'time while no agent ran counts', file: 'pkg/reconcile/reconciler.ts', tests: 'safety',
    from: 'Math.max(lookedAt, ledger.tickedAt)', to: 'ledger.tickedAt' },
  { rule: 6, what: 'the brake never engages', file: plan('brake'), tests: 'safety', simulated: 'nomad',
    from: 'tripped.add(source)', to: 'void source' },
  { rule: 7, what: 'symbolic links are followed', file: 'pkg/host/files.ts', tests: 'parsers',
    from: ' | constants.O_NOFOLLOW', to: '' },
  { rule: 7, what: 'a directory goes while the server knows its owner', file: nomad('verdict'), tests: 'storage', simulated: 'nomad',
    from: 'answer.record !== undefined || hasHeir', to: 'hasHeir' },
  { rule: 7, what: "a live owner's predecessor loses its directory", file: nomad('verdict'), tests: 'storage', simulated: 'nomad',
    from: 'answer.record !== undefined || hasHeir', to: 'answer.record !== undefined' },
  { rule: 7, what: 'a directory goes with a mount under it', file: nomad('files'), tests: 'storage',
    from: '[mountedIn(directory.name), UNSEEN]', to: '[UNSEEN]' },
  { rule: 7, what: 'deletion follows a link that has taken a directory\'s place', file: 'pkg/host/remove-tree.ts', tests: 'remove-tree',
    from: ' | constants.O_NOFOLLOW', to: '' },
  { rule: 8, what: 'the CSI plugin does not go last', file: nomad('volumes'), tests: 'storage', simulated: 'nomad',
    from: 'vetoedBy.length === 0', to: 'true' },
  { rule: 8, what: "a running task's logmon counts as idle", file: nomad('idle-helpers'), tests: 'storage',
    from: ' && !isActive(task)', to: '' },
  { rule: 8, what: 'a PID alone identifies a process', file: 'pkg/host/processes.ts', tests: 'identity',
    from: 'if (isSameProcess(identity))', to: '' },
  { rule: 8, what: "an operator's rule counts as the plugin's", file: 'pkg/collector/iptables/rule-sets.ts', tests: 'parsers',
    from: 'targetOf(rule) === chain &&', to: '' },
  { rule: 8, what: 'allocgc collects its own owner', file: nomad('verdict'), tests: 'identity',
    from: 'if (facts.holding.own)', to: 'if (false)' },
  { rule: 9, what: 'an approval beats a hold', file: plan('standing'), tests: 'safety', simulated: 'nomad',
    from: 'operatorsHold(entry, now.ledger) ?? (approval ? undefined : reasons[0])', to: 'approval ? undefined : (operatorsHold(entry, now.ledger) ?? reasons[0])' },
  { rule: 9, what: 'an approval outlasts its verdict', file: plan('standing'), tests: 'safety',
    from: 'approval?.verdict !== verdict.reason', to: '!approval' },
  { rule: 9, what: 'a damaged ledger holds nothing', file: plan('standing'), tests: 'safety', simulated: 'nomad',
    from: 'ledger.damaged !== undefined', to: 'false' },
  { rule: 9, what: 'a volume is unmounted without its plugin or an approval', file: plan('obstacles'), tests: 'storage', simulated: 'nomad',
    from: '!wait.approval?.releases.includes(needsApproval.reason)', to: 'false' },
  { rule: 9, what: "an object's approval covers whatever the verdict has become", file: 'pkg/reconcile/object-say.ts', tests: 'object-say',
    from: 'verdict: shown.verdict', to: "verdict: 'Forgotten'" },
  { rule: 9, what: 'an approval outlasts its object', file: 'pkg/reconcile/object-say.ts', tests: 'object-say',
    from: '!standing.has(by)', to: 'false' },
  { rule: 9, what: 'a hold ends with its object', file: 'pkg/reconcile/object-say.ts', tests: 'object-say', simulated: 'nomad',
    from: 'if (hold === before?.hold) return undefined;', to: 'if (!before) return hold === true;' },
  { rule: 9, what: 'an object that is made approved approves', file: 'pkg/report/kubernetes/reporter.ts', tests: 'object-say',
    from: ' && generation > observedGeneration', to: '' },
  { rule: 10, what: 'the agent writes to the server', file: nomad('http'), tests: 'replies',
    from: "send(connection, 'GET'", to: "send(connection, 'DELETE'" },
];
