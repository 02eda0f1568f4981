// Facts that are read from a pod's record.
import { hostAddress } from '../../host/address.ts';
import type { Port } from '../../model/kinds/common.ts';
import type { Traits } from '../../model/owner.ts';
import type { Pod } from './api.ts';

export const KUBERNETES = 'kubernetes';

/** Its UID on the node. The record of a static pod is only a mirror, with a UID of its own. */
export const localUid = ({ metadata }: Pod): string =>
  metadata.annotations?.['kubernetes.io/config.mirror'] ?? metadata.uid;

export const nameOf = ({ metadata }: Pod): string => `${metadata.namespace}/${metadata.name}`;

export const hasEnded = ({ status }: Pod): boolean => ['Succeeded', 'Failed'].includes(status?.phase ?? '');

export const isActive = (pod: Pod): boolean => !pod.metadata.deletionTimestamp && !hasEnded(pod);

export const isRunningPod = (pod: Pod): boolean => isActive(pod) && pod.status?.phase === 'Running';

export const portsOf = (containers: Pod['spec']['containers']): Port[] =>
  containers
    .flatMap((container) => container.ports ?? [])
    .flatMap(({ hostPort, hostIP, protocol = 'TCP' }) =>
      hostPort ? [{ port: hostPort, protocol: protocol.toLowerCase(), address: hostAddress(hostIP) }] : [],
    );

/** A Deployment's pods belong to a ReplicaSet, whose name is the Deployment's and a hash. */
export function traitsOf({ metadata: { name, labels, ownerReferences } }: Pod): Traits {
  const job = ownerReferences?.find(({ controller }) => controller)?.name ?? name;
  const suffix = `-${labels?.['pod-template-hash'] ?? ''}`;
  return { job: job.endsWith(suffix) ? job.slice(0, -suffix.length) : job, labels };
}
