// Why a claim gets no volume, or does not go.
import type { ClusterPod, VolumeClaim } from '../../cluster/kubernetes/workloads.ts';
import { ageOf } from '../table.ts';
import { attachmentTroubles, usersOf } from './attachments.ts';
import { bindingTrouble } from './binding.ts';
import { type Diagnosis, nextSteps, type Obstacle } from './diagnosis.ts';
import { finalizersOf } from './finalizers.ts';
import { type Lookups, UNREAD } from './lookups.ts';
import { diagnoseExistingPod, hasEnded, isWaiting } from './pod.ts';

const KIND = 'PersistentVolumeClaim';
const PROTECTION = 'kubernetes.io/pvc-protection';
const MOST_PODS = 10;

/** Any pod that has a node keeps the claim, also one that has ended. */
function inUse(pod: ClusterPod, lookups: Lookups): Obstacle {
  const { name, deletionTimestamp, ownerReferences } = pod.metadata;
  const state = deletionTimestamp ? 'Terminating' : (pod.status.phase ?? 'Pending');
  const message = `The pod ${name} on ${pod.spec.nodeName ?? ''} still uses it, and is ${state}.`;
  if (deletionTimestamp)
    return {
      reason: 'ClaimInUse',
      message,
      next: `The claim goes when the pod ${name} has gone. Follow the steps for that pod.`,
    };
  const controller = hasEnded(pod) ? undefined : ownerReferences.find((owner) => owner.controller);
  const how = controller
    ? `scale down or change its ${controller.kind} ${controller.name}`
    : `run ${lookups.kubectlHere('delete pod', name)}`;
  const next = `Copy the data that you need, since the volume may be deleted with the claim. Then, if the pod ${name} is not needed, ${how}.`;
  return { reason: 'ClaimInUse', message, next };
}

/** @param users undefined when the pods cannot be read */
function terminating({ metadata }: VolumeClaim, users: ClusterPod[] | undefined, lookups: Lookups): Obstacle[] {
  const others = finalizersOf({ ...metadata, finalizers: metadata.finalizers?.filter((name) => name !== PROTECTION) });
  if (!metadata.finalizers?.includes(PROTECTION)) return others;
  if (users?.length === 0) return finalizersOf(metadata);
  if (users) return [...users.map((pod) => inUse(pod, lookups)), ...others];
  const message = `The finalizer ${PROTECTION} keeps it while any pod uses it.`;
  return [
    { reason: 'Finalizer', message, next: 'Ask someone who may list the pods which of them use the claim.' },
    ...others,
  ];
}

async function causesOf(claim: VolumeClaim, users: ClusterPod[] | undefined, lookups: Lookups): Promise<Obstacle[]> {
  if (claim.metadata.deletionTimestamp)
    return [...terminating(claim, users, lookups), ...(await attachmentTroubles(claim, [], lookups))];
  const unbound = await bindingTrouble(claim, lookups);
  if (unbound) return [unbound];
  const starting = users?.filter(({ metadata, status }) => status.phase === 'Pending' && !metadata.deletionTimestamp);
  return attachmentTroubles(claim, starting?.flatMap(({ spec }) => spec.nodeName || []) ?? [], lookups);
}

function stateOf({ metadata, spec, status }: VolumeClaim, wallMs: number): { state: string; words: string } {
  const state = metadata.deletionTimestamp ? 'Terminating' : (status.phase ?? 'Pending');
  if (state === 'Bound') return { state, words: `is Bound to the volume ${spec.volumeName ?? ''}` };
  if (state === 'Lost') return { state, words: 'is Lost' };
  const since = metadata.deletionTimestamp ?? metadata.creationTimestamp ?? '';
  return { state, words: `has been ${state} for ${ageOf(since, wallMs)}` };
}

/** The claim comes first, then the pods that keep it or wait with it. Throws if there is no such claim. */
export async function diagnoseClaim(name: string, lookups: Lookups): Promise<Diagnosis[]> {
  const { namespace } = lookups;
  const claim = await lookups.claim(name);
  if (!claim)
    throw new Error(`the namespace ${namespace} has no claim ${name}. Check the name, --namespace and --context.`);
  const known = claim === UNREAD ? undefined : claim;
  const { uid, deletionTimestamp } = known?.metadata ?? {};
  const [all, events] = await Promise.all([usersOf(name, lookups), lookups.warnings(KIND, name, uid)]);
  const users = deletionTimestamp ? all?.filter(({ spec }) => spec.nodeName) : all;
  const causes = known ? await causesOf(known, users, lookups) : [];

  const concerned = users?.filter((pod) => Boolean(deletionTimestamp) || isWaiting(pod)) ?? [];
  if (concerned.length > MOST_PODS)
    lookups.cannotSee(`only ${MOST_PODS} of its ${concerned.length} pods are explained`);
  const explained = await Promise.all(
    concerned.slice(0, MOST_PODS).map((pod) => diagnoseExistingPod(pod, lookups.forAnother())),
  );
  // A healthy pod needs nothing for itself, but it does for the claim.
  const pods = explained.map((pod) => {
    const user = users?.find(({ metadata }) => metadata.uid === pod.uid);
    return user && deletionTimestamp && pod.causes.length === 0 ? { ...pod, next: [inUse(user, lookups).next] } : pod;
  });

  const { state, words } = known ? stateOf(known, lookups.wallMs) : { state: 'Unknown', words: 'cannot be read' };
  const { unseen } = lookups;
  const next = !known
    ? ['Run this command again with an account that may read the claim.']
    : causes.length === 0 && pods.length > 0
      ? ['Follow the steps for the pods that use it.']
      : nextSteps(causes, unseen);
  const summary = `The claim ${namespace}/${name} ${words}.`;
  return [{ kind: KIND, namespace, name, uid, state, summary, causes, events, unseen, next }, ...pods];
}
