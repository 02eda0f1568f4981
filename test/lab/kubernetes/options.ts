import type { Spec } from '../jobs.ts';

export const USUAL_SOCKET = '/run/containerd/containerd.sock';
export const USUAL_ROOT = '/var/lib/kubelet';

export interface NodeOptions {
  /** The runtime's socket. Any other than the usual one is named only in a drop-in file of the kubelet. */
  socket?: string;
  /** A symlink to the usual root, which the kubelet is given in its place. */
  root?: string;
  /**
   * Ends the CNI chain with a plugin that waits while the file `gate-<pod name>` is in the host's folder.
   * With a file `fail-<pod name>`, it fails one ADD, writes the sandbox's ID there, and fails each DEL of that sandbox.
   */
  gated?: boolean;
  /** Takes today's CNI plugins on any stack, with their nftables backends. */
  nftables?: boolean;
  /** Gives each pod the cgroup `kubepods/<qos>/pod<uid>`, inside the host's own tree. */
  podCgroups?: boolean;
  /** Goes on top of the kubelet's config file, as `{ runtimeRequestTimeout: '30s' }`. */
  kubeletConfig?: Spec;
  /** The CSI driver needs its volumes attached, so the kubelet reports `volumesInUse`. Pods wait for `attach()`. */
  attachable?: boolean;
  /** The sandboxes' image, in a registry of the lab. containerd may pull any image from that registry. */
  pauseImage?: string;
}
