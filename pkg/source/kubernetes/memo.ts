import { z } from 'zod';
import type { PodContainer } from '../../model/kinds/runtime.ts';
import { memoReader } from '../memos.ts';
import type { Pod } from './api.ts';

const DEFAULT_TERMINATION_S = 30;
const NOTED_PERIOD = 'io.kubernetes.pod.terminationGracePeriod';

const moment = z.object({ bootId: z.string(), uptimeMs: z.number() });

const memo = z.object({
  version: z.literal(1),
  /** From its last record, if this cluster ever placed it here. */
  placed: z
    .object({
      name: z.string(),
      namespace: z.string(),
      resourceVersion: z.number(),
      terminationMs: z.number(),
      sidecars: z.array(z.string()),
    })
    .optional(),
  /** From its containers, for one whose record was never seen. Its last resources must still be looked up. */
  named: z.object({ name: z.string(), namespace: z.string() }).optional(),
  /** Its sandboxes, whose network may outlast them. */
  sandboxes: z.array(z.string()).readonly().optional(),
  /** The volumes that it published, whose staging may outlast that. */
  volumes: z.array(z.string()).readonly().optional(),
  /** A server once reported it missing at an index older than its record. */
  rewound: z.boolean().optional(),
  /** One of its CSI volumes was mounted at the last pass. */
  mounted: z.boolean().optional(),
  /** When only its stopped containers were first seen to be left. */
  ended: moment.optional(),
  /** When its last volume was first seen unmounted. For resources that name no pod, when they were first seen. */
  since: moment.optional(),
});

/** What the ledger keeps about a pod, or about resources that name no pod. */
export type Memo = z.infer<typeof memo>;

export const { recall: recallMemo, readable: readableMemos } = memoReader<Memo>(memo, { version: 1 });

/** A volume's name as `volumes` stores it. */
export const storedName = (volume: string): string => `volume:${volume}`;

export function summarise({ metadata, spec }: Pod): Memo['placed'] {
  // A forced deletion sets its own period to 0, which does not show what the containers need.
  const seconds = Math.max(
    spec.terminationGracePeriodSeconds ?? DEFAULT_TERMINATION_S,
    metadata.deletionGracePeriodSeconds ?? 0,
  );
  return {
    name: metadata.name,
    namespace: metadata.namespace,
    resourceVersion: Number(metadata.resourceVersion) || 0,
    terminationMs: seconds * 1000,
    sidecars: (spec.initContainers ?? [])
      .filter(({ restartPolicy }) => restartPolicy === 'Always')
      .map(({ name }) => name),
  };
}

/** The kubelet notes the period on each container, for when the record has gone. */
export function terminationMs({ placed }: Memo, containers: readonly PodContainer[]): number {
  const noted = containers.map(({ annotations }) => Number(annotations[NOTED_PERIOD])).find(Number.isFinite);
  return placed?.terminationMs ?? (noted ?? DEFAULT_TERMINATION_S) * 1000;
}
