// Safety rule 3 for a staging path, which serves every pod that uses its volume.
import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import type { Binds } from '../../host/binds.ts';
import { isWithin } from '../../host/mounts.ts';
import type { Openers } from '../../host/openers.ts';
import { describeProcess } from '../../host/processes.ts';
import type { Mount } from '../../model/kinds/storage.ts';
import type { Pod } from './api.ts';
import type { PodOnHost } from './attribute.ts';
import type { PodVolumePath } from './csi-layout.ts';
import type { Kubelet } from './kubelet.ts';
import type { Processes } from './occupants.ts';
import { isActive } from './record.ts';

/** A mirror of the kubelet's root repeats every mount below it, so paths are known by their ends. */
const STAGING = /\/globalmount(\/|$)|\/volumeDevices\/staging\//;
const BLOCK_STAGING = /\/volumeDevices\/staging\/([^/]+)$/;
/** From Kubernetes 1.24, the directory is named by a hash of the volume's handle. */
const HASHED_STAGING = /(?<!\/pv)\/([0-9a-f]{64})\/globalmount$/;
const OF_BLOCK =
  /\/plugins\/kubernetes\.io\/csi\/volumeDevices\/(?:publish\/([^/]+)|([^/]+)\/dev)\/([0-9a-f-]{32,36})$/;
const OF_POD = /\/([0-9a-f-]{32,36})\/(?:volumes|volume-subpaths)\/.*/;

/**
 * Whether a pod may be waiting for a volume that is staged and not yet published. Only its claim names the volume, so
 * any pod that lacks one counts for all of them. After a reboot such a pod is still Running on record. Once a
 * container of it really runs, it has all its volumes, and those that seem to be missing are not CSI mounts.
 */
export function awaitsVolume(pod: Pod, onHost: PodOnHost | undefined): boolean {
  const asked = (pod.spec.volumes ?? []).filter((one) => one.persistentVolumeClaim ?? one.ephemeral ?? one.csi);
  const mounted = onHost?.published.filter((path) => path.mounted) ?? [];
  const hasStarted = pod.status?.phase === 'Running' && onHost?.containers.some(({ state }) => state === 'running');
  const hasClaim = asked.some(({ csi }) => !csi);
  return isActive(pod) && hasClaim && !hasStarted && mounted.length < asked.length;
}

/** A path whose record a crash has cut may belong with any other, unless the names of their directories tell. */
export function mayBelong(staging: PodVolumePath, { id, volume, map }: PodVolumePath): boolean {
  if (staging.volume && volume) return staging.volume.name === volume.name;
  const [block, hash] = [BLOCK_STAGING.exec(staging.id)?.[1], HASHED_STAGING.exec(staging.id)?.[1]];
  if (map ?? block) return map !== undefined && block === posix.basename(posix.dirname(id));
  return !volume || !hash || hash === createHash('sha256').update(volume.handle).digest('hex');
}

export interface VolumeUser {
  readonly name: string;
  /** The UID of the pod that it belongs to. */
  readonly pod?: string;
  /** For a pod's mount, its path under the kubelet's own root. */
  readonly mount?: string;
}

export interface MountFacts {
  readonly kubelet: Kubelet;
  readonly mounts: readonly Mount[];
  readonly binds: Binds;
  readonly openers: Openers;
  readonly processes: Processes;
}

/** Both mounts of a block device go with its publish path. */
function podsPath(point: string, root: string): Omit<VolumeUser, 'name'> {
  const [, published, mapped, holder] = OF_BLOCK.exec(point) ?? [];
  if (holder)
    return {
      pod: holder,
      mount: `${root}/plugins/kubernetes.io/csi/volumeDevices/publish/${published ?? mapped ?? ''}/${holder}`,
    };
  const [end, pod] = OF_POD.exec(point) ?? [];
  return { pod, mount: end && `${root}/pods${end}` };
}

/** The mounts that show a staged volume's files, by their device and root, and the processes that bind them. */
export function usersOfStaging(staging: PodVolumePath, facts: MountFacts): VolumeUser[] {
  const { kubelet, mounts, binds, openers, processes } = facts;
  const own = staging.mounted ? mounts.filter(({ id }) => isWithin(id, staging.id)) : [];
  const staged = own.flatMap(({ shows = [] }) => shows);
  const showsVolume = ({ shows = [] }: Mount): boolean =>
    shows.some((one) =>
      staged.some((whole) => one.device === whole.device && (whole.root === '/' || isWithin(one.root, whole.root))),
    );
  const devices = own.map(({ id }) => openers.ofDevice(id));
  return [
    ...mounts
      .filter((mount) => showsVolume(mount) && !STAGING.test(mount.id))
      .map(({ id }) => ({ name: `the mount at ${id}`, ...podsPath(id, kubelet.root) })),
    ...devices.flatMap(({ others }) => others).map((name) => ({ name })),
    ...[...own.flatMap(({ id }) => binds.usersOf(id)), ...devices.flatMap((device) => device.processes)].map(
      (process) => ({ name: describeProcess(process), pod: processes.podOf(process) }),
    ),
  ];
}
