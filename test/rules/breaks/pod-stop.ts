import { type Break, kubernetes, plan } from '../break.ts';

const cri = (name: string) => `pkg/collector/cri/${name}.ts`;

// prettier-ignore
export const BREAKS: Break[] = [
  { rule: 5, what: "a pod's hooks are not run", file: kubernetes('pods'), tests: 'source/kubernetes/stop', simulated: 'kubernetes',
    from: 'readyToStop(onHost, verdict)', to: 'onHost.resources' },
  { rule: 5, what: 'the stop signal does not wait for the hook', file: plan('stop'), tests: 'reconcile/hooks', simulated: 'kubernetes',
    from: 'run?.ended) return undefined;', to: 'run) return undefined;' },
  { rule: 5, what: 'a container whose hook used up the period is killed at once', file: kubernetes('stop'), tests: 'reconcile/hooks', simulated: 'kubernetes',
    from: 'afterSignal: 2000', to: 'afterSignal: 0' },
  { rule: 5, what: 'the runtime is not told what is left of the period', file: plan('stop'), tests: 'reconcile/hooks', simulated: 'kubernetes',
    from: 'Math.max(timeoutMs, leftMs ?? 0)', to: 'timeoutMs' },
  { rule: 5, what: 'sidecars stop in the order of their start', file: kubernetes('stop'), tests: 'source/kubernetes/stop',
    from: '.toReversed()', to: '' },
  { rule: 9, what: 'a hook starts after a pause', file: 'pkg/reconcile/teardown.ts', tests: 'reconcile/hooks',
    from: 'startHook(resource, action, signal,', to: 'startHook(resource, action, new AbortController().signal,' },
  { rule: 8, what: "a hook's request goes to the host that it names", file: cri('hook-request'), tests: 'collector/hook-request',
    from: 'own.find((one) => host === undefined || one === canonicalAddress(host))', to: 'host ?? own[0]' },
  { rule: 8, what: "a hook's request goes to an address that the pod has lost", file: cri('hook-request'), tests: 'collector/hook-request',
    from: '.filter((one) => held.includes(one))', to: '' },
  { rule: 4, what: 'a container that starts between two lists is missed', file: cri('lists'), tests: 'collector/cri-lists',
    from: "'created', 'running', 'unknown'", to: "'running', 'created', 'unknown'" },
  { rule: 4, what: 'a part of the sandboxes is taken for all', file: cri('lists'), tests: 'collector/cri-lists',
    from: 'found.length <= HEX_DIGITS.length', to: 'false' },
];
