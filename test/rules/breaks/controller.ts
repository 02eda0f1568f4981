import { type Break, cluster } from '../break.ts';

// prettier-ignore
export const BREAKS: Break[] = [
  { rule: 1, what: 'a node that is only down loses its registrations', file: cluster('nomad/verdict'), tests: 'controller', simulated: 'controller',
    from: "node && node.Status !== 'ready'", to: 'false' },
  { rule: 1, what: 'the only copy loses its registration', file: cluster('nomad/verdict'), tests: 'controller', simulated: 'controller',
    from: 'known.onlyCopy && node', to: 'false' },
  { rule: 1, what: 'the controller overlooks a rewound index', file: cluster('nomad/source'), tests: 'controller', simulated: 'controller',
    from: 'inAftermath ? Infinity : newest', to: '0' },
  { rule: 3, what: 'a volume is detached from under another claim', file: cluster('nomad/source'), tests: 'controller',
    from: ', vetoedBy: uses', to: '' },
  { rule: 4, what: 'a namespace that cannot be read counts as empty', file: cluster('nomad/source'), tests: 'controller',
    from: 'suspect && !held.has(id)', to: 'false' },
  { rule: 5, what: "a new leader counts the whole of the last one's wait as done", file: cluster('stored-ledger'), tests: 'controller', simulated: 'controller',
    from: 'Math.min(wait.seenMs, graceMs)', to: 'graceMs' },
  { rule: 10, what: 'a controller writes after its term', file: cluster('nomad/source'), tests: 'controller',
    from: 'term?.check();', to: '' },
  { rule: 10, what: 'a leader acts for longer than its lease', file: cluster('lease'), tests: 'controller', simulated: 'controller',
    from: 'const ENTITLED = 2 / 3;', to: 'const ENTITLED = 3;' },
];
