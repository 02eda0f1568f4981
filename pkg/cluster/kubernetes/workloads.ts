// Pods and claims, as far as `explain` needs them. The rest of a pod, with its environment, is dropped as it is read.
import { z } from 'zod';
import { condition } from './objects.ts';
import { timestamp } from '../../source/kubernetes/api.ts';
import { metadata, METADATA_ONLY, type ObjectReader } from './reader.ts';

export type ObjectKind = 'Pod' | 'PersistentVolumeClaim';

const list = <T extends z.ZodType>(item: T): z.ZodType<z.output<T>[]> =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

const finalizerFields = z.object({ 'f:finalizers': z.record(z.string(), z.unknown()).optional() });

const described = metadata.extend({
  creationTimestamp: timestamp.nullish(),
  annotations: z.object({ 'volume.kubernetes.io/selected-node': z.string().optional() }).nullish(),
  deletionGracePeriodSeconds: z.number().nullish(),
  ownerReferences: list(z.object({ kind: z.string(), name: z.string(), controller: z.boolean().optional() })),
  managedFields: list(
    z.object({
      manager: z.string().optional(),
      fieldsV1: z.object({ 'f:metadata': finalizerFields.optional() }).nullish(),
    }),
  ),
});

const container = z.object({ ports: list(z.object({ hostPort: z.number().optional() })) });

const containerStatus = z.object({
  name: z.string(),
  state: z
    .object({
      running: z.object({}).nullish(),
      waiting: z.object({ reason: z.string().optional(), message: z.string().optional() }).nullish(),
    })
    .nullish(),
});

const pod = z.object({
  metadata: described,
  spec: z.object({
    nodeName: z.string().optional(),
    containers: list(container),
    initContainers: list(container),
    schedulingGates: list(z.object({ name: z.string() })),
    volumes: list(
      z.object({
        name: z.string(),
        persistentVolumeClaim: z.object({ claimName: z.string() }).nullish(),
        ephemeral: z.object({}).nullish(),
      }),
    ),
  }),
  status: z.object({
    phase: z.string().optional(),
    message: z.string().optional(),
    conditions: list(condition),
    containerStatuses: list(containerStatus),
    initContainerStatuses: list(containerStatus),
  }),
});

const claim = z.object({
  metadata: described,
  spec: z.object({
    accessModes: list(z.string()),
    storageClassName: z.string().nullish(),
    volumeName: z.string().optional(),
  }),
  status: z.object({ phase: z.string().optional() }),
});

const storageClass = z.object({ provisioner: z.string(), volumeBindingMode: z.string().optional() });

const event = z.object({
  metadata: z.object({ creationTimestamp: timestamp }),
  involvedObject: z.object({ uid: z.string().optional() }),
  reason: z.string().optional(),
  message: z.string().optional(),
  count: z.number().nullish(),
  lastTimestamp: timestamp.nullish(),
  series: z.object({ count: z.number().nullish(), lastObservedTime: timestamp.nullish() }).nullish(),
});

export type Described = z.infer<typeof described>;
export type ClusterPod = z.infer<typeof pod>;
export type VolumeClaim = z.infer<typeof claim>;
export type StorageClass = z.infer<typeof storageClass>;
export type ObjectEvent = z.infer<typeof event>;

export const readPod = (reader: ObjectReader, namespace: string, name: string): Promise<ClusterPod | undefined> =>
  reader.one(pod, { what: `the pod ${name}`, right: `get on pods in ${namespace}` }, ({ core }) =>
    core.readNamespacedPod({ namespace, name }),
  );

export const listPods = (reader: ObjectReader, namespace: string): Promise<ClusterPod[]> =>
  reader.all(pod, { what: 'the pods that may use a claim', right: `list on pods in ${namespace}` }, ({ core }) =>
    core.listNamespacedPod({ namespace }),
  );

export const readClaim = (reader: ObjectReader, namespace: string, name: string): Promise<VolumeClaim | undefined> =>
  reader.one(claim, { what: `the claim ${name}`, right: `get on persistentvolumeclaims in ${namespace}` }, ({ core }) =>
    core.readNamespacedPersistentVolumeClaim({ namespace, name }),
  );

export const readStorageClass = (reader: ObjectReader, name: string): Promise<StorageClass | undefined> =>
  reader.one(storageClass, { what: `the StorageClass ${name}`, right: 'get on storageclasses' }, ({ storage }) =>
    storage.readStorageClass({ name }),
  );

export function listWarnings(
  reader: ObjectReader,
  namespace: string,
  kind: ObjectKind,
  name: string,
): Promise<ObjectEvent[]> {
  const fieldSelector = `type=Warning,involvedObject.kind=${kind},involvedObject.name=${name}`;
  return reader.all(event, { what: 'the Events', right: `list on events in ${namespace}` }, ({ core }) =>
    core.listNamespacedEvent({ namespace, fieldSelector }),
  );
}

export async function namesIn(reader: ObjectReader, namespace: string, kind: ObjectKind): Promise<string[]> {
  const all = await reader.all(
    z.object({ metadata }),
    { what: 'the names', right: 'list', headers: METADATA_ONLY },
    ({ core }) =>
      kind === 'Pod' ? core.listNamespacedPod({ namespace }) : core.listNamespacedPersistentVolumeClaim({ namespace }),
  );
  return all.map((one) => one.metadata.name);
}

/** Kubernetes names the claim of an ephemeral volume after its pod. */
export const claimsOf = ({ metadata: { name }, spec }: ClusterPod): string[] =>
  spec.volumes.flatMap((one) => one.persistentVolumeClaim?.claimName ?? (one.ephemeral ? `${name}-${one.name}` : []));
