// Why a pod does not start, or does not end.
import { claimsOf, type ClusterPod } from '../../cluster/kubernetes/workloads.ts';
import { clip, quoted } from '../../model/text.ts';
import { gapRemarks } from '../fleet/nodes.ts';
import { ageOf } from '../table.ts';
import { attachmentTroubles } from './attachments.ts';
import { bindingTrouble } from './binding.ts';
import { type Diagnosis, ending, nextSteps, type Obstacle } from './diagnosis.ts';
import { finalizersOf } from './finalizers.ts';
import { leaksOfPod, listedFor, takenPorts } from './leaks.ts';
import { type Lookups, UNREAD } from './lookups.ts';
import { agentTroubles, nodeTrouble } from './node.ts';

/** The kubelet gives these while it has nothing more exact to say. */
const STARTING = ['ContainerCreating', 'PodInitializing'];

export const hasEnded = ({ status }: ClusterPod): boolean => ['Succeeded', 'Failed'].includes(status.phase ?? '');
const isReady = ({ status }: ClusterPod): boolean =>
  status.conditions.some((one) => one.type === 'Ready' && one.status === 'True');
/** Whether Kubernetes itself still has something to do for it. */
export const isWaiting = (pod: ClusterPod): boolean =>
  Boolean(pod.metadata.deletionTimestamp) || !(isReady(pod) || hasEnded(pod));
const containersOf = ({ status }: ClusterPod): ClusterPod['status']['containerStatuses'] => [
  ...status.initContainerStatuses,
  ...status.containerStatuses,
];

const kubeletsLog = ({ metadata, spec }: ClusterPod): string =>
  `On ${spec.nodeName ?? ''}, look for the pod in the kubelet's log: \`journalctl -u kubelet | grep -F -e ${quoted(metadata.uid)} -e ${quoted(metadata.name)}\`.`;

/** The kubelet deletes a pod with no grace period when it has finished. So does a forced deletion. */
const waitsForKubelet = ({ metadata, spec }: ClusterPod): boolean =>
  Boolean(spec.nodeName) && metadata.deletionGracePeriodSeconds !== 0;

/** What the pod's own record shows of a deletion that waits for the kubelet. */
function stopping(pod: ClusterPod, lookups: Lookups): Obstacle {
  const leftMs = Date.parse(pod.metadata.deletionTimestamp ?? '') - lookups.wallMs;
  if (leftMs > 0) {
    const message = `Its containers have ${Math.ceil(leftMs / 1000)} s left of their termination grace period.`;
    return { reason: 'GracePeriod', message, next: 'Wait until the grace period has ended.' };
  }
  const running = containersOf(pod).flatMap(({ name, state }) => (state?.running ? [name] : []));
  const seen =
    running.length > 0
      ? `It last reported the container ${running.join(', ')} as running.`
      : 'It reports no running container, so it may be waiting for a volume to unmount.';
  return {
    reason: 'Kubelet',
    message: `Its grace period has ended, and the kubelet has not finished with it. ${seen}`,
    next: `${kubeletsLog(pod)} If an agent finds an obstacle, this command shows it within a few minutes. Do not force the deletion: that leaves the containers and mounts on the node.`,
  };
}

function unscheduled({ spec, status }: ClusterPod): Obstacle {
  const gates = spec.schedulingGates.map(({ name }) => name).join(', ');
  if (gates) {
    const next = `Check the controller that owns ${gates}. It removes the gate when the pod may start.`;
    return { reason: 'NotScheduled', message: `The scheduling gate ${gates} keeps it from the scheduler.`, next };
  }
  const said = status.conditions.find(({ type }) => type === 'PodScheduled')?.message;
  const [message, next] = said
    ? [
        `The scheduler finds no node for it: ${ending(clip(said, 600))}`,
        'Add a node that fits the pod, or change what the pod asks for.',
      ]
    : ['No scheduler has looked at it.', "Check that the scheduler in the pod's schedulerName runs."];
  return { reason: 'NotScheduled', message, next };
}

async function claimTroubles(name: string, { spec }: ClusterPod, lookups: Lookups): Promise<Obstacle[]> {
  const claim = await lookups.claim(name);
  if (claim === UNREAD) return [];
  if (!claim) {
    const next = `Create the claim ${name}, or correct its name in the pod.`;
    return [{ reason: 'ClaimMissing', message: `Its claim ${name} does not exist.`, next }];
  }
  if (claim.metadata.deletionTimestamp) {
    const message = `Its claim ${name} is being deleted, and no pod can start with such a claim.`;
    return [{ reason: 'ClaimTerminating', message, next: `Run ${lookups.explain(`pvc/${name}`)}.` }];
  }
  const unbound = await bindingTrouble(claim, lookups);
  if (unbound) return [unbound];
  return spec.nodeName ? attachmentTroubles(claim, [spec.nodeName], lookups) : [];
}

function waitingContainers(pod: ClusterPod, lookups: Lookups): Obstacle[] {
  return containersOf(pod).flatMap(({ name, state }): Obstacle[] => {
    const { reason, message } = state?.waiting ?? {};
    if (!reason || STARTING.includes(reason)) return [];
    const next =
      reason === 'CrashLoopBackOff'
        ? `Read why it ends with ${lookups.kubectlHere(`logs --previous --container ${quoted(name)}`, pod.metadata.name)}.`
        : `Correct what the message about the container ${name} names. The kubelet then tries again.`;
    const said = ending(message ? `${reason}: ${clip(message, 600)}` : reason);
    return [{ reason: 'ContainerWaiting', message: `The container ${name} waits with ${said}`, next }];
  });
}

async function starting(pod: ClusterPod, lookups: Lookups): Promise<Obstacle[]> {
  const claims = pod.status.phase === 'Running' ? [] : [...new Set(claimsOf(pod))];
  const volumes = await Promise.all(claims.map((name) => claimTroubles(name, pod, lookups)));
  return [...volumes.flat(), ...(pod.spec.nodeName ? waitingContainers(pod, lookups) : [unscheduled(pod)])];
}

/** When nothing else explains a pod that is placed and not ready. */
function notReady(pod: ClusterPod, lookups: Lookups): Obstacle {
  const describe = `Read the pod's Events and probes with ${lookups.kubectlHere('describe pod', pod.metadata.name)}.`;
  if (pod.status.phase !== 'Running')
    return {
      reason: 'Kubelet',
      message: 'The kubelet has not started all its containers.',
      next: `${describe} ${kubeletsLog(pod)}`,
    };
  const said = pod.status.conditions.find(({ type }) => type === 'Ready')?.message;
  return { reason: 'NotReady', message: `It is not ready${said ? `: ${ending(said)}` : '.'}`, next: describe };
}

async function causesOf(pod: ClusterPod, lookups: Lookups): Promise<Obstacle[]> {
  const { metadata, spec } = pod;
  const isDeleted = Boolean(metadata.deletionTimestamp);
  const [node, agent, leaks, ports, own] = await Promise.all([
    spec.nodeName && (isDeleted || !hasEnded(pod)) ? nodeTrouble(spec.nodeName, lookups) : undefined,
    spec.nodeName ? agentTroubles(spec.nodeName, lookups) : [],
    leaksOfPod(metadata.name, metadata.uid, lookups),
    isDeleted || hasEnded(pod) ? [] : takenPorts(pod, lookups),
    isDeleted ? finalizersOf(metadata) : isWaiting(pod) ? starting(pod, lookups) : [],
  ]);
  const reported = [...ports, ...leaks.filter(({ leak }) => !ports.some((port) => port.leak === leak))];
  const isExplained =
    node !== undefined || (isDeleted ? leaks.some(({ reason }) => reason === 'Finding') : own.length > 0);
  const onNode = !isExplained && (isDeleted ? waitsForKubelet(pod) : isWaiting(pod));
  const rest = onNode ? [isDeleted ? stopping(pod, lookups) : notReady(pod, lookups)] : [];
  // The state of the agent is a cause only where its report would be the answer.
  const needsAgent = rest.some(({ reason }) => reason === 'Kubelet');
  if (!needsAgent) for (const { message } of agent) lookups.cannotSee(message);
  return [...(node ? [node] : []), ...reported, ...rest, ...own, ...(needsAgent ? agent : [])];
}

function stateOf(pod: ClusterPod, wallMs: number): { state: string; words: string } {
  const { metadata, status } = pod;
  const { deletionTimestamp, deletionGracePeriodSeconds, creationTimestamp } = metadata;
  if (deletionTimestamp) {
    // The timestamp is the end of the grace period.
    const asked = new Date(Date.parse(deletionTimestamp) - (deletionGracePeriodSeconds ?? 0) * 1000);
    return { state: 'Terminating', words: `has been Terminating for ${ageOf(asked.toISOString(), wallMs)}` };
  }
  const state = status.phase ?? 'Pending';
  if (hasEnded(pod))
    return { state, words: `has ended as ${state}${status.message ? `: ${clip(status.message.trim(), 600)}` : ''}` };
  if (state === 'Pending') return { state, words: `has been Pending for ${ageOf(creationTimestamp ?? '', wallMs)}` };
  return { state, words: `is ${state}, and ${isReady(pod) ? 'is' : 'is not'} ready` };
}

export async function diagnoseExistingPod(pod: ClusterPod, lookups: Lookups): Promise<Diagnosis> {
  const { name, uid } = pod.metadata;
  const { namespace } = lookups;
  const [causes, events] = await Promise.all([causesOf(pod, lookups), lookups.warnings('Pod', name, uid)]);
  const { state, words } = stateOf(pod, lookups.wallMs);
  const { unseen } = lookups;
  const summary = `The pod ${namespace}/${name} ${ending(words)}`;
  return {
    kind: 'Pod',
    namespace,
    name,
    uid,
    node: pod.spec.nodeName,
    state,
    summary,
    causes,
    events,
    unseen,
    next: nextSteps(causes, unseen),
  };
}

/** Throws if the cluster has no such pod, and no agent reports one. */
export async function diagnosePod(name: string, lookups: Lookups): Promise<Diagnosis> {
  const { namespace } = lookups;
  const pod = await lookups.pod(name);
  if (pod && pod !== UNREAD) return diagnoseExistingPod(pod, lookups);

  const [view, leaks, events] = await Promise.all([
    lookups.fleet(),
    leaksOfPod(name, undefined, lookups),
    lookups.warnings('Pod', name),
  ]);
  const listed = view === UNREAD ? [] : listedFor(view, namespace, name);
  if (!pod && listed.length === 0) {
    const doubts = view === UNREAD ? lookups.unseen : gapRemarks(view.all, lookups.wallMs);
    const rest = doubts[0] ? `. Also, ${ending(doubts[0])}` : ', and no agent reports a leak of one.';
    throw new Error(`the namespace ${namespace} has no pod ${name}${rest} Check the name, --namespace and --context.`);
  }
  const nodes = [...new Set(listed.map(({ leak }) => leak.spec.node))];
  const agents = await Promise.all(nodes.map((node) => agentTroubles(node, lookups)));
  const causes = [...leaks, ...agents.flat()];
  const { unseen } = lookups;
  const common = { kind: 'Pod', namespace, name, node: nodes.length === 1 ? nodes[0] : undefined } as const;
  if (pod === UNREAD) {
    const next = [
      ...causes.map((cause) => cause.next),
      'Run this command again with an account that may read the pod.',
    ];
    return {
      ...common,
      state: 'Unknown',
      summary: `The pod ${namespace}/${name} cannot be read.`,
      causes,
      events,
      unseen,
      next,
    };
  }
  const rest = leaks.length > 0 ? 'but not from its node' : 'and allocgc has removed what it left on its node';
  const summary = `The pod ${namespace}/${name} is gone from the API server, ${rest}.`;
  return { ...common, state: 'Gone', summary, causes, events, unseen, next: nextSteps(causes, unseen) };
}
