// Why a claim has no volume.
import type { VolumeClaim } from '../../cluster/kubernetes/workloads.ts';
import { quoted } from '../../model/text.ts';
import type { Obstacle } from './diagnosis.ts';
import { type Lookups, UNREAD } from './lookups.ts';

type Words = readonly [why: string, next: string];

const NO_PROVISIONER = 'kubernetes.io/no-provisioner';

async function whyPending({ metadata, spec }: VolumeClaim, hasNode: boolean, lookups: Lookups): Promise<Words> {
  const { volumeName, storageClassName: name } = spec;
  const describe = lookups.kubectlHere('describe pvc', metadata.name);
  const makeOne = `Create a PersistentVolume with its class, size and access modes. ${lookups.kubectl('get pv')} lists those that exist.`;
  if (volumeName) {
    const next = `Check with ${lookups.kubectl(`describe pv ${quoted(volumeName)}`)} that the volume exists, is Available, and fits the claim.`;
    return [`it asks for the volume ${volumeName}, and is not bound to it`, next];
  }
  if (!name) return ['it has no StorageClass, and no PersistentVolume has been bound to it', makeOne];
  const found = await lookups.storageClass(name);
  if (found === UNREAD)
    return [`it has no volume of the StorageClass ${name} yet`, `Read its Events with ${describe}.`];
  if (!found) {
    const next = `Create that StorageClass, or create the claim again with one from ${lookups.kubectl('get storageclasses')}.`;
    return [`its StorageClass ${name} does not exist`, next];
  }
  if (found.volumeBindingMode === 'WaitForFirstConsumer' && !hasNode) {
    const next = 'Start a pod that uses the claim. If there is one, solve what keeps the scheduler from placing it.';
    return [`its StorageClass ${name} gives it a volume only when the scheduler has chosen a node for its pod`, next];
  }
  if (found.provisioner === NO_PROVISIONER)
    return [`its StorageClass ${name} makes no volumes, and none is bound to it`, makeOne];
  return [
    `${found.provisioner} has not made its volume yet`,
    `Check that the provisioner ${found.provisioner} runs, and read its log. ${describe} shows its errors.`,
  ];
}

/** Undefined when it is bound. */
export async function bindingTrouble(claim: VolumeClaim, lookups: Lookups): Promise<Obstacle | undefined> {
  const { metadata, spec, status } = claim;
  if (status.phase === 'Bound') return undefined;
  if (status.phase === 'Lost') {
    const message = `The claim ${metadata.name} has lost its PersistentVolume ${spec.volumeName ?? ''}.`;
    const next = 'Check with the storage provider that the data still exists. Then create that PersistentVolume again.';
    return { reason: 'ClaimLost', message, next };
  }
  const hasNode = metadata.annotations?.['volume.kubernetes.io/selected-node'] !== undefined;
  const [why, next] = await whyPending(claim, hasNode, lookups);
  return { reason: 'ClaimPending', message: `The claim ${metadata.name} is Pending: ${why}.`, next };
}
