// Asks the API server about each pod on the host, and gives it a verdict.
import pLimit from 'p-limit';
import type { Memos } from '../../model/source.ts';
import { Blind } from '../../model/verdict.ts';
import { LOOKUPS_AT_ONCE } from '../replies.ts';
import { isKept, unknown } from '../verdicts.ts';
import type { KubernetesApi, Pod, Pods } from './api.ts';
import type { PodOnHost } from './attribute.ts';
import { removableDirectory } from './directories.ts';
import { type Memo, recallMemo, summarise } from './memo.ts';
import { DEAD } from './occupants.ts';
import { localUid, nameOf, traitsOf } from './record.ts';
import { readyToStop } from './stop.ts';
import { stuckFinding } from './stuck.ts';
import { serverVerdict, STATIC, verdictOf, withEndTime } from './verdict.ts';
import { type JudgedPod, type VolumeFacts, withUnmountTime } from './volumes.ts';

export interface Asking {
  readonly api: KubernetesApi;
  readonly pods: Pods;
  /** The list came from the watch cache. No step follows it, so no pod is looked up. */
  readonly isCached: boolean;
  readonly nodeName: string;
  readonly memos: Memos;
}

function remember(seen: PodOnHost, record: Pod | undefined, { pods, isCached, memos }: Asking): Memo {
  const before = recallMemo(memos.get(seen.owner.id));
  const placed = record ? summarise(record) : before.placed;
  // A cache is often behind, and may still have a pod that a restore has lost.
  const isBehind = pods.version < (placed?.resourceVersion ?? 0);
  const rewound = isCached ? before.rewound : !record && (before.rewound === true || isBehind);
  const { name, namespace } = placed ?? seen.owner;
  const named = !placed && name && namespace ? { name, namespace } : undefined;
  return { ...before, placed, named, sandboxes: seen.sandboxes, rewound: rewound === true || undefined };
}

/** What costs too much to find out about a pod that is wanted. */
const asLeak = (seen: PodOnHost, { processes, kubelet }: VolumeFacts): PodOnHost => ({
  ...seen,
  resources: [...seen.resources, ...seen.cgroups, ...removableDirectory(seen, kubelet)],
  occupants: processes.occupantsOf(seen),
  unlessRunning: DEAD,
});

function judgeWith(seen: PodOnHost, record: Pod | undefined, asking: Asking, facts: VolumeFacts): JudgedPod {
  const { kubelet, node, processes } = facts;
  const noted = withUnmountTime(remember(seen, record, asking), seen, kubelet);
  const onHost = isKept(serverVerdict(record, noted, node)) ? seen : asLeak(seen, facts);
  const memo = withEndTime(noted, record, onHost, kubelet);
  const verdict = verdictOf({ onHost, record, memo, kubelet, node, strays: processes.straysOf(onHost) });
  const { name, namespace } = memo.placed ?? seen.owner;
  return {
    ...onHost,
    owner: { ...onHost.owner, name, namespace },
    resources: readyToStop(onHost, verdict),
    onHost,
    verdict,
    memo,
    traits: record && traitsOf(record),
  };
}

export async function judgePods(local: readonly PodOnHost[], asking: Asking, facts: VolumeFacts): Promise<JudgedPod[]> {
  const { api, pods, isCached, nodeName } = asking;
  const listed = new Map(pods.items.map((pod) => [pod.metadata.uid, pod]));
  // A static pod's manifest can give it a UID of the usual form.
  const mirrored = new Set(pods.items.map(localUid).filter((uid) => !listed.has(uid)));
  const limit = pLimit(LOOKUPS_AT_ONCE);
  let misplaced: Pod | undefined;

  const judgeBy = async (onHost: PodOnHost, record: Pod | undefined): Promise<JudgedPod> => {
    if (record && record.spec.nodeName !== nodeName) misplaced = record;
    const judged = judgeWith(onHost, record, asking, facts);
    const { verdict } = judged;
    if (!record || verdict.is !== 'keep') return judged;
    const stuck = await stuckFinding(record, onHost, pods.serverTimeMs, facts);
    return { ...judged, verdict: { ...verdict, findings: [...stuck, ...verdict.findings] } };
  };

  const judgeOne = async (onHost: PodOnHost): Promise<JudgedPod> => {
    if (onHost.isStatic || mirrored.has(onHost.owner.id)) return { ...onHost, onHost, verdict: STATIC };
    try {
      const first = await judgeBy(onHost, listed.get(onHost.owner.id));
      const { id, name, namespace } = first.owner;
      // Safety rule 1. Resources that give only a UID cannot be looked up, so the whole, consistent list decides.
      const isKeptByList = first.verdict.reason === 'Wanted' || first.verdict.reason === 'Stopping';
      if (isKeptByList || isCached || !name || !namespace) return first;
      return await judgeBy(onHost, await limit(() => api.pod(namespace, name, id)));
    } catch (error) {
      return { ...onHost, onHost, verdict: unknown(error) };
    }
  };

  const judged = await Promise.all(local.map(judgeOne));
  if (misplaced) {
    const pod = `pod ${nameOf(misplaced)} runs here and belongs to node ${misplaced.spec.nodeName ?? 'none'}`;
    throw new Blind('WrongNode', `${pod}, not ${nodeName}. Check --node-name.`);
  }
  return judged;
}
