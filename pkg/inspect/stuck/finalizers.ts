import type { Described } from '../../cluster/kubernetes/workloads.ts';
import type { Obstacle } from './diagnosis.ts';

const BUILT_IN: Readonly<Record<string, string>> = {
  'batch.kubernetes.io/job-tracking': 'The Job controller removes it once it has counted the pod.',
  'kubernetes.io/pvc-protection': 'Kubernetes removes it once no pod uses the claim.',
  foregroundDeletion: 'The garbage collector removes it once the objects that this one owns are gone.',
  orphan: 'The garbage collector removes it once it has released the objects that this one owns.',
};

/** One for each finalizer, with the program that set it, where the API server has recorded that. */
export const finalizersOf = ({ finalizers, managedFields }: Described): Obstacle[] =>
  (finalizers ?? []).map((name) => {
    const start = `The finalizer ${name} keeps it.`;
    if (Object.hasOwn(BUILT_IN, name)) {
      const next = 'If the finalizer stays, check that kube-controller-manager runs, and read its log.';
      return { reason: 'Finalizer', message: `${start} ${BUILT_IN[name] ?? ''}`, next };
    }
    const key = `v:${JSON.stringify(name)}`;
    const setter = managedFields.find(({ fieldsV1 }) => fieldsV1?.['f:metadata']?.['f:finalizers']?.[key])?.manager;
    return {
      reason: 'Finalizer',
      message: setter ? `${start} It was set by ${setter}.` : start,
      next: `Check that the controller which owns ${name} runs, and read its log. It removes the finalizer when its cleanup is done. Removing it by hand skips that cleanup.`,
    };
  });
