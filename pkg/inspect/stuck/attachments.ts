// Where a claim's volume is attached, and what is wrong with that.
import { whyNotDetached } from '../../cluster/kubernetes/attachments.ts';
import type { VolumeAttachment } from '../../cluster/kubernetes/objects.ts';
import { claimsOf, type ClusterPod, type VolumeClaim } from '../../cluster/kubernetes/workloads.ts';
import { clip, quoted } from '../../model/text.ts';
import { listedIn } from '../fleet/recipients.ts';
import { someOf } from '../fleet/nodes.ts';
import { ending, type Obstacle } from './diagnosis.ts';
import { outlookOf } from './leaks.ts';
import { type Lookups, UNREAD } from './lookups.ts';
import { nodeTrouble } from './node.ts';

const checkDriver = ({ spec }: VolumeAttachment): string =>
  `Check the controller of the CSI driver ${spec.attacher}, and read the log of its attacher.`;

export async function usersOf(claim: string, lookups: Lookups): Promise<ClusterPod[] | undefined> {
  const pods = await lookups.pods();
  return pods === UNREAD ? undefined : pods.filter((pod) => claimsOf(pod).includes(claim));
}

async function stranded({ metadata, spec }: VolumeAttachment, volume: string, lookups: Lookups): Promise<Obstacle> {
  const view = await lookups.fleet();
  const listed = view === UNREAD ? undefined : listedIn(view.all).find(({ owner }) => owner.id === metadata.uid);
  const action =
    view !== UNREAD && listed
      ? outlookOf(listed, view, lookups)
      : `If it is off, ${lookups.kubectl(`delete volumeattachment ${quoted(metadata.name)}`)} lets the driver detach the volume.`;
  return {
    reason: 'StrandedAttachment',
    message: `${volume} is still attached to the deleted node ${spec.nodeName}. Kubernetes usually detaches it within 6 min.`,
    next: `If it stays attached, first check that the machine of ${spec.nodeName} is off. Only its provider can show that. ${action}`,
    leak: listed?.leak.metadata.name,
  };
}

async function elsewhere(one: VolumeAttachment, claim: string, volume: string, lookups: Lookups): Promise<Obstacle> {
  const { nodeName } = one.spec;
  const users = (await usersOf(claim, lookups))?.filter(
    ({ spec, status }) => spec.nodeName === nodeName && !['Succeeded', 'Failed'].includes(status.phase ?? ''),
  );
  const names = users?.map(({ metadata }) => metadata.name) ?? [];
  const used = names.length > 0 ? ` It is used there by the pod ${someOf(names)}.` : '';
  const otherwise = names[0]
    ? `Run both pods on one node, or wait until ${names[0]} has ended. If that pod is stuck, run ${lookups.explain(`pod/${names[0]}`)}.`
    : `Kubernetes detaches it when the kubelet of ${nodeName} has unmounted it. If it stays, look for a leak there with ${lookups.allocgc(`get --fleet --node ${quoted(nodeName)}`)}, and read that kubelet's log.`;
  const trouble = await nodeTrouble(nodeName, lookups);
  return {
    reason: 'AttachedElsewhere',
    message: `${volume} is attached to ${nodeName}, and only one node can have it.${used}${trouble ? ` ${trouble.message}` : ''}`,
    next: trouble?.next ?? otherwise,
  };
}

/** @param wantedOn the nodes on which a pod waits for it */
export async function attachmentTroubles(
  { metadata: { name: claim }, spec }: VolumeClaim,
  wantedOn: readonly string[],
  lookups: Lookups,
): Promise<Obstacle[]> {
  const all = spec.volumeName ? await lookups.attachments() : UNREAD;
  if (all === UNREAD) return [];
  const volume = `The volume ${spec.volumeName ?? ''} of the claim ${claim}`;
  const isShared = spec.accessModes.some((mode) => mode.endsWith('Many'));
  const troubleOf = async (one: VolumeAttachment): Promise<Obstacle | undefined> => {
    const { nodeName, attacher } = one.spec;
    const isWanted = wantedOn.includes(nodeName);
    if (isShared && wantedOn.length > 0 && !isWanted) return undefined;
    if (one.metadata.deletionTimestamp) {
      const message = `${volume} is being detached from ${nodeName}, and ${ending(whyNotDetached(one))}`;
      const next = `${checkDriver(one)} Leave the finalizer of the VolumeAttachment in place: the volume may still be attached.`;
      return { reason: 'NotDetached', message, next };
    }
    if ((await lookups.node(nodeName)) === undefined) return stranded(one, volume, lookups);
    if (!one.status?.attached && isWanted) {
      const error = clip(one.status?.attachError?.message ?? 'it reports no error', 400);
      const message = `${volume} is not attached to ${nodeName} yet. The driver is ${attacher}: ${ending(error)}`;
      return { reason: 'NotAttached', message, next: checkDriver(one) };
    }
    return !isShared && wantedOn.some((node) => node !== nodeName) ? elsewhere(one, claim, volume, lookups) : undefined;
  };
  const own = all.filter((one) => one.spec.source.persistentVolumeName === spec.volumeName);
  return (await Promise.all(own.map(troubleOf))).flatMap((trouble) => trouble ?? []);
}
