// How the kubelet names the cgroups of pods.
import { posix } from 'node:path';
import type { ProcessFacts } from '../../model/kinds/runtime.ts';

/** Under systemd, a UID has underscores for its hyphens. A static pod's has neither. */
const POD_CGROUP = /[/-]pod([0-9a-f]{8}(?:[_-]?[0-9a-f]{4}){3}[_-]?[0-9a-f]{12})(?:\.slice)?(?:[/:]|$)/;
const CONTAINER_ID = /[0-9a-f]{64}/;
const PODS_ROOT = /^(?:\/\w[^/]*)*?\/(?:[\w-]+-)?kubepods(?:\.slice)?(?=\/)/;
const USUAL_ROOTS = ['/kubepods', '/kubepods.slice'];

/** A cgroup inside a container's belongs to another cluster, such as kind's. */
export function podOfPath(path: string): string | undefined {
  const match = POD_CGROUP.exec(path);
  return match && !CONTAINER_ID.test(path.slice(0, match.index)) ? match[1]?.replaceAll('_', '-') : undefined;
}

/** The pod whose cgroup a process is in. */
export const podOfCgroup = ({ cgroups }: ProcessFacts): string | undefined => cgroups.map(podOfPath).find(Boolean);

/**
 * The cgroups that hold those of pods. A kubelet with another `cgroupRoot` shows it by its pods that run.
 * @param own the UIDs of this kubelet's pods. A cluster in a system container on this host has such cgroups too.
 */
export function podCgroupParents(processes: readonly ProcessFacts[], own: ReadonlySet<string>): string[] {
  const paths = processes.flatMap(({ cgroups }) => cgroups).filter((path) => own.has(podOfPath(path) ?? ''));
  const roots = new Set([...USUAL_ROOTS, ...paths.flatMap((path) => PODS_ROOT.exec(path)?.[0] ?? [])]);
  const forClass = (root: string, name: string): string =>
    root.endsWith('.slice') ? `${root}/${posix.basename(root, '.slice')}-${name}.slice` : `${root}/${name}`;
  return [...roots].flatMap((root) => [root, forClass(root, 'burstable'), forClass(root, 'besteffort')]);
}
