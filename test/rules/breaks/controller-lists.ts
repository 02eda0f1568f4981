import { type Break, cluster } from '../break.ts';

const tests = 'cluster/nomad/lists';

// prettier-ignore
export const BREAKS: Break[] = [
  { rule: 1, what: 'a kept registration that has gone counts as a leak', file: cluster('nomad/kept-records'), tests,
    from: 'isOfInterest(one.allocation)', to: 'false' },
  { rule: 1, what: "the controller's lists outlast a rewound index", file: cluster('nomad/lists'), tests,
    from: 'index >= last.index && (index > last.index || newest === last.newest)', to: '(index !== last.index || newest === last.newest)' },
  { rule: 1, what: "the controller's lists outlast other allocations at the same index", file: cluster('nomad/lists'), tests,
    from: 'newest === last.newest', to: 'true' },
  { rule: 4, what: "the controller's lists outlast their token", file: cluster('nomad/lists'), tests,
    from: 'last.credentials === credentials', to: 'true' },
  { rule: 6, what: 'a forgotten allocation goes before the brake has counted the others', file: cluster('nomad/records'), tests,
    from: 'lists.requireCounted(registration, removal);', to: '' },
  { rule: 11, what: "the controller keeps another cluster's lists", file: cluster('nomad/lists'), tests,
    from: 'isSameCluster(last, identity)', to: 'true' },
  { rule: 10, what: "a deletion rests on the controller's own copy of the agents' reports", file: cluster('nomad/agent-holds'), tests: 'cluster/nomad/followed-reports',
    from: 'context.mayUseCache ? followed() : undefined', to: 'followed()' },
];
