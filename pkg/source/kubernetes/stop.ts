// How the kubelet would have stopped a pod.
import type { PodContainer } from '../../model/kinds/runtime.ts';
import type { Resource } from '../../model/resource.ts';
import type { StopPlan, Verdict } from '../../model/verdict.ts';
import type { PodOnHost } from './attribute.ts';
import { type Memo, terminationMs } from './memo.ts';

const TIER = { main: 1, sidecar: 2 };

export function stopPlanOf(memo: Memo, containers: readonly PodContainer[]): StopPlan {
  const timeoutMs = terminationMs(memo, containers);
  const tierOf = (name: string): number => (memo.placed?.sidecars.includes(name) ? TIER.sidecar : TIER.main);
  return {
    delayMs: 0,
    tasks: containers.flatMap(({ task }) => (task ? [{ name: task, tier: tierOf(task), timeoutMs }] : [])),
  };
}

/** The runtime is told how long each container has, since CRI-O kills it by that time and by no other. */
export function readyToStop({ resources }: PodOnHost, verdict: Verdict): readonly Resource[] {
  if (verdict.is !== 'unwanted') return resources;
  return resources.map((one) => {
    if (one.kind !== 'container') return one;
    const stopTimeoutMs = verdict.stop?.tasks.find(({ name }) => name === one.task)?.timeoutMs;
    return stopTimeoutMs === undefined ? one : { ...one, stopTimeoutMs };
  });
}
