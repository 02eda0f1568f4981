import { type Break } from '../break.ts';

// prettier-ignore
export const BREAKS: Break[] = [
  { rule: 1, what: "an owner that Swarm's list lacks is not looked up", file: 'pkg/source/swarm/source.ts', tests: 'source/schedulers', simulated: 'swarm',
    from: 'await limit(() => api.task(onHost.owner.id))', to: 'record' },
  { rule: 2, what: "another node's task counts as this engine's", file: 'pkg/source/swarm/verdict.ts', tests: 'source/schedulers', simulated: 'swarm',
    from: 'onHost.labelledNode !== nodeId', to: 'false' },
];
