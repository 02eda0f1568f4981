// Safety rule 12. containerd 2 lists a sandbox only after its network is made and its image is pulled, so until then
// that network looks like what a vanished sandbox has left.
import type { Port } from '../../model/kinds/common.ts';
import type { PodContainer } from '../../model/kinds/runtime.ts';
import { hostPortsOf } from '../../model/resource.ts';
import type { JudgedOwner } from '../../model/source.ts';
import { judgeUnused, keep } from '../verdicts.ts';
import type { Pod } from './api.ts';
import { type Kubelet, momentOf, msSince, startDeadlineMs } from './kubelet.ts';
import type { Memo } from './memo.ts';
import { hasEnded, localUid, nameOf, portsOf } from './record.ts';
import type { UnusedNetwork } from './unused-networks.ts';

/** A pod of this node that has no ready sandbox. */
export interface WaitingPod {
  readonly uid: string;
  readonly name: string;
  readonly mayHave: (port: Port) => boolean;
}

export function waitingPods(
  records: readonly Pod[],
  containers: readonly PodContainer[],
  kubelet: Kubelet,
): WaitingPod[] {
  const ready = new Set(containers.filter(({ state }) => state === 'ready').map(({ pod }) => pod.uid));
  const recorded = records
    .filter((pod) => !hasEnded(pod) && !pod.spec.hostNetwork)
    .map((pod) => ({
      uid: localUid(pod),
      name: nameOf(pod),
      mayHave: ({ port }: Port) =>
        portsOf([...pod.spec.containers, ...(pod.spec.initContainers ?? [])]).some((own) => own.port === port),
    }));
  // A static pod, or one deleted by force, may show only by its directory. The kubelet gives no port to two pods.
  const taken = records.filter((pod) => ready.has(localUid(pod))).flatMap(({ spec }) => portsOf(spec.containers));
  const isFree = ({ port, protocol, address }: Port): boolean =>
    !taken.some((given) => given.port === port && given.protocol === protocol && given.address === address);
  const known = new Set(records.map(localUid));
  const unrecorded = [...kubelet.pods]
    .filter((uid) => !known.has(uid))
    .map((uid) => ({ uid, name: uid, mayHave: isFree }));
  return [...recorded, ...unrecorded].filter(({ uid }) => !ready.has(uid));
}

/** Resources are kept while they may belong to a starting pod, and no longer than one start can take. */
export function judgeUnusedNetwork(
  unused: UnusedNetwork,
  before: Memo,
  waiting: readonly WaitingPod[],
  kubelet: Kubelet,
): JudgedOwner {
  if (!unused.hasNamespace) return { ...judgeUnused(unused), memo: before.since && before };
  const since = before.since ?? momentOf(kubelet);
  const memo = { ...before, since };
  const ports = unused.resources.flatMap(hostPortsOf);
  const starter = waiting.find((pod) => (unused.pod?.uid ?? pod.uid) === pod.uid && ports.every(pod.mayHave));
  if (!starter || msSince(since, kubelet) > startDeadlineMs(kubelet)) return { ...judgeUnused(unused), memo };
  const message = `it may be the network of pod ${starter.name}, whose sandbox the runtime may still be creating`;
  return { ...unused, verdict: keep({ reason: 'Wanted', message }), memo };
}
