import { type Break, kubernetes } from '../break.ts';

// prettier-ignore
export const BREAKS: Break[] = [
  { rule: 1, what: "absence from Kubernetes' list condemns", file: kubernetes('source'), tests: 'schedulers', simulated: 'kubernetes',
    from: 'await limit(() => api.pod(namespace, name, id))', to: 'listed.get(id)' },
  { rule: 2, what: 'a static pod is judged like any other', file: kubernetes('source'), tests: 'schedulers', simulated: 'kubernetes',
    from: 'if (holding.isStatic)', to: 'if (false)' },
  { rule: 3, what: 'a sandbox that is not listed has vanished, whoever holds its address', file: kubernetes('attribute'), tests: 'schedulers',
    from: 'processes.length > 0);', to: 'processes.length < 0);' },
];
