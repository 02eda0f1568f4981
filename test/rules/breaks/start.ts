import type { Break } from '../break.ts';

const tests = 'fleet/start';

// prettier-ignore
export const BREAKS: Break[] = [
  { rule: 9, what: 'a starting agent believes a cache that is behind', file: 'pkg/fleet/kubernetes/current-list.ts', tests,
    from: 'Number(cached.version) >= Number(version)', to: 'true' },
  { rule: 9, what: 'the first pass does not wait for a store that asks for a wait', file: 'pkg/fleet/reporter.ts', tests,
    from: '!isBusy && ', to: '' },
];
