import { describeProcess } from '../../host/processes.ts';
import type { PodContainer, ProcessFacts } from '../../model/kinds/runtime.ts';
import { Blind } from '../../model/verdict.ts';
import type { Pod } from './api.ts';
import { podOfCgroup } from './cgroups.ts';
import { isRunningPod, localUid, nameOf } from './record.ts';

/** Where containerd puts a container when the kubelet makes no cgroups for pods. */
const isInCriCgroup = ({ cgroups }: ProcessFacts): boolean =>
  cgroups.some((path) => /^\/k8s\.io\/[0-9a-f]{64}$/.test(path));

/**
 * Safety rule 4: a runtime that lists none of the pods that run here is not the kubelet's. The API server names them,
 * and so do the cgroups of their processes, which still exist when the kubelet is dead and the records have gone.
 */
export function requireKubeletsRuntime(
  endpoint: string,
  containers: readonly PodContainer[],
  records: readonly Pod[],
  processes: readonly ProcessFacts[],
): void {
  const doubt = (example: string): Blind =>
    new Blind(
      'WrongRuntime',
      `the runtime at ${endpoint} lists none of the pods that run on this node, such as ${example}. Give the socket of the kubelet's runtime with --cri-endpoint.`,
    );
  const listed = new Set(containers.flatMap(({ id, pod }) => [id, pod.uid]));

  const running = records.filter(isRunningPod);
  if (running[0] && !running.some((pod) => listed.has(localUid(pod)))) throw doubt(nameOf(running[0]));
  if (processes.some(({ container }) => listed.has(container ?? ''))) return;
  const inPods = processes.filter((process) => podOfCgroup(process) ?? isInCriCgroup(process));
  if (inPods[0] && !inPods.some((process) => listed.has(podOfCgroup(process) ?? ''))) {
    throw doubt(`that of ${describeProcess(inPods[0])}`);
  }
}
