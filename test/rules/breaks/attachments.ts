import { type Break, cluster } from '../break.ts';

const [file, source, tests] = [
  cluster('kubernetes/attachments'),
  cluster('kubernetes/source'),
  'cluster/kubernetes/attachments',
];

// prettier-ignore
export const BREAKS: Break[] = [
  { rule: 1, what: 'an attachment is deleted without a last lookup of its node', file, tests, simulated: 'controller',
    from: 'await readNode(new ObjectReader(access, signal), node)', to: 'false' },
  { rule: 1, what: 'an attachment is deleted on an old answer about its node', file, tests,
    from: 'clock.monotonic() - askedAt > FRESH_MS', to: 'false' },
  { rule: 1, what: 'a node that a list lacks counts as deleted', file: source, tests,
    from: '!found[i]', to: "!found[i] || names[i] !== ''" },
  { rule: 4, what: 'an attachment whose node has returned counts as collected', file: source, tests, simulated: 'controller',
    from: ' || memos.has(uid)', to: '' },
  { rule: 8, what: 'an attachment is deleted by its name alone', file, tests, simulated: 'controller',
    from: '{ preconditions: { uid } }', to: '{}' },
  { rule: 9, what: 'an attachment is deleted without an approval', file: 'pkg/model/resource.ts', tests, simulated: 'controller',
    from: "'volume-attachment': { removed: 'only-approved'", to: "'volume-attachment': { removed: 'default'" },
  { rule: 10, what: "an attachment is deleted although its node's agent holds it", file: 'pkg/cluster/controller.ts', tests,
    from: 'respectingNodeAgents(source, store)', to: 'source' },
];
