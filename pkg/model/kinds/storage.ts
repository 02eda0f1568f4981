// Volumes, mounts, cgroups and directories.
import type { Cause } from '../reason.ts';
import type { OfKind, Shared } from './common.ts';

interface Mounted extends Shared {
  /** Its files end with the mount. */
  readonly data?: boolean;
}

/** As long as Nomad and the kubelet allow. A call that is cancelled sooner may never get to its end. */
export const CSI_CALL_MS = 120_000;

export interface PluginCall {
  readonly socket: string;
  /** The storage provider's ID, not the scheduler's. */
  readonly volumeId: string;
  /** The target or staging path, as the plugin sees it. */
  readonly path: string;
}

/** A publish or staging path, or an empty directory on the way to one. Its ID is its path on the host. */
export interface VolumePath extends OfKind<'csi-mount', 'unpublish' | 'unstage'>, Mounted {
  /** Something is mounted at it or below it. */
  readonly mounted: boolean;
  /** The scheduler leaves such a directory after every clean stop, so it alone is not reported as a leak. */
  readonly harmless?: boolean;
  /** Empty directories above it go with it, up to this one, which stays. */
  readonly floor: string;
  /** The scheduler's own note beside it, which is unlinked once nothing is mounted. */
  readonly record?: string;
  /** The scheduler still needs the record, so it stays, and so do the directories. */
  readonly keepsRecord?: boolean;
  /** Empty directories outside its own path that go with its record, deepest first. */
  readonly folders?: readonly string[];
  /** For a raw block volume: the kubelet's own bind mount of the device, and the pod's symlink to it. They go first. */
  readonly map?: { readonly point: string; readonly link: string };
  /** For a staging path: looks at the host again, for a workload that has begun to start since the path was listed. */
  readonly hasNewcomer?: () => boolean;
  /** Set by the source, and made whether or not anything is mounted. A mounted path without it gets a plain unmount. */
  readonly call?: PluginCall;
  /** Why its plugin cannot be called. It then waits for an approval, and so do the later steps. */
  readonly needsApproval?: Cause<'PluginDown' | 'VolumeUnknown'>;
}

/** Its ID is the mount point. Mounts stacked on one point are one resource. */
export interface Mount extends OfKind<'mount', 'mount' | 'unpublish'>, Mounted {
  readonly type: string;
  /** Its empty mount point goes too. That also ends the copies of the mount that other mount namespaces have. */
  readonly removesPoint?: boolean;
  /** What each mount on this point shows. */
  readonly shows?: readonly { readonly device: string; readonly root: string }[];
}

/** Its ID is its directory. */
export interface Cgroup extends OfKind<'cgroup', 'cgroup'> {
  /** Within its hierarchy, as /proc/PID/cgroup has it. */
  readonly path: string;
  /** systemd made it for this slice, and would make it again while the slice is active. */
  readonly slice?: string;
}

/** A pod's directory under the kubelet's root. Its ID is its path. */
export interface PodDirectory extends OfKind<'pod-directory', 'directory'> {
  readonly uid: string;
  /** Set by the source: the kubelet's own files in it, by their paths below it. No other file is ever unlinked. */
  readonly files?: readonly string[];
}

/** Its ID is its path. */
export interface Directory extends OfKind<'directory', 'directory'>, Shared {
  readonly name: string;
}
