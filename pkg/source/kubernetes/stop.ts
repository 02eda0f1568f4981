// How the kubelet would have stopped a pod.
import type { PodContainer } from '../../model/kinds/runtime.ts';
import type { Resource } from '../../model/resource.ts';
import type { StopPlan, Verdict } from '../../model/verdict.ts';
import type { PodOnHost } from './attribute.ts';
import { type Memo, terminationMs } from './memo.ts';
import { preStopOf } from './pre-stop.ts';

const MAIN_TIER = 1;
/** The kubelet's least period for a pod, and the least that it gives a container after the stop signal. */
const LEAST_MS = { period: 1000, afterSignal: 2000 };

/** Sidecars stop after the other containers, and the one that started last stops first. */
export function stopPlanOf(memo: Memo, containers: readonly PodContainer[]): StopPlan {
  const sidecars = memo.placed?.sidecars.toReversed() ?? [];
  const tierOf = (name: string): number => MAIN_TIER + (sidecars.indexOf(name) + 1);
  return {
    delayMs: 0,
    periodMs: Math.max(LEAST_MS.period, terminationMs(memo, containers)),
    tasks: containers.flatMap(({ task }) =>
      task ? [{ name: task, tier: tierOf(task), timeoutMs: LEAST_MS.afterSignal }] : [],
    ),
  };
}

/** Gives each running container of a leak its `preStop` hook. */
export function readyToStop({ resources, namespaces }: PodOnHost, verdict: Verdict): readonly Resource[] {
  if (verdict.is !== 'unwanted') return resources;
  const held = namespaces.flatMap(({ addresses }) => addresses);
  return resources.map((one) => {
    const hook = one.kind === 'container' && one.via === 'cri' && one.live && preStopOf(one.annotations, held);
    return hook ? { ...one, hook } : one;
  });
}
