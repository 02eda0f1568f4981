import type { Port, ResourceRef } from './kinds/common.ts';
import type { AgentService } from './kinds/consul.ts';
import type { CniCache, Lease, Namespace, NativeRuleSet, RuleSet, ZoneSource } from './kinds/network.ts';
import type { Attachment, CatalogService, Registration, ReportedRecord, VolumeClaim } from './kinds/records.ts';
import type { Container, PodContainer, Process } from './kinds/runtime.ts';
import type { Cgroup, Directory, Mount, PodDirectory, VolumePath } from './kinds/storage.ts';
import { NETWORK_STEPS } from './step.ts';
import type { Use } from './use.ts';

/** One thing that exists for an owner. A source may refine a copy of it, since only the source knows its role. */
export type Resource =
  | Runnable
  | RuleSet
  | NativeRuleSet
  | ZoneSource
  | Lease
  | CniCache
  | Namespace
  | VolumePath
  | Mount
  | Cgroup
  | Directory
  | PodDirectory
  | AgentService
  | Registration
  | CatalogService
  | VolumeClaim
  | Attachment
  | ReportedRecord;
export type Runnable = Container | PodContainer | Process;
export type Kind = Resource['kind'];

/** By default; only when `--collect` names the kind; also with an approval in place of that; only with one; or never. */
type Removed = 'default' | 'named' | 'approved' | 'only-approved' | 'never';

export const KINDS: Readonly<Record<Kind, { readonly removed: Removed; readonly meaning: string }>> = {
  container: {
    removed: 'default',
    meaning: 'A Docker, Podman or CRI container of a task, or a sandbox. Its volumes stay.',
  },
  iptables: { removed: 'default', meaning: 'The CNI rules of one network or address, with their conntrack entries.' },
  nftables: {
    removed: 'default',
    meaning: 'The native rules of the portmap and bridge plugins, with their conntrack entries.',
  },
  'ip-lease': { removed: 'default', meaning: 'A host-local lease under `/var/lib/cni/networks` or `/var/run/cni`.' },
  'cni-cache': {
    removed: 'default',
    meaning: 'A cached CNI result, or the record that flannel or Multus keeps beside it.',
  },
  netns: { removed: 'default', meaning: 'A network namespace under `/var/run/netns`.' },
  'csi-mount': {
    removed: 'default',
    meaning: 'A publish or staging path of a CSI volume, or the map of a raw block volume.',
  },
  mount: { removed: 'default', meaning: "Any other mount in an owner's directory, such as its secrets." },
  process: {
    removed: 'default',
    meaning: 'A task outside a container, an executor, a log helper, or an idle containerd shim.',
  },
  cgroup: { removed: 'default', meaning: 'An empty cgroup of a task or a pod, v1 or v2.' },
  'pod-directory': {
    removed: 'default',
    meaning: "A deleted pod's directory that has only the kubelet's own files and empty folders.",
  },
  service: { removed: 'default', meaning: 'A service in Consul, with its checks and sidecar, or in Nomad.' },
  directory: { removed: 'named', meaning: "An owner's directory, with its data." },
  'idle-helper': { removed: 'named', meaning: 'The log helper of a finished task.' },
  'csi-claim': { removed: 'approved', meaning: "A dead node's claim on a volume. Nomad refuses to release it." },
  firewalld: { removed: 'never', meaning: "A workload's address that is still a source of a firewalld zone." },
  task: { removed: 'never', meaning: 'A Swarm task that has not ended on a removed node.' },
  address: { removed: 'never', meaning: 'An address that such a task holds.' },
  'volume-attachment': { removed: 'only-approved', meaning: 'A VolumeAttachment of a deleted Kubernetes node.' },
};

const kindsRemoved = (...how: Removed[]): readonly string[] =>
  Object.entries(KINDS).flatMap(([kind, { removed }]) => (how.includes(removed) ? [kind] : []));

export const DEFAULT_KINDS = kindsRemoved('default');
export const OPT_IN_KINDS = kindsRemoved('named', 'approved');
export const APPROVABLE_KINDS = kindsRemoved('approved', 'only-approved');
/** Each is a finding while it is not collected. */
export const FINDING_KINDS = kindsRemoved('named', 'approved', 'only-approved');

/** Whether removing it destroys what cannot be made again. It then gets a running owner's protection. */
export function isData(resource: Resource): boolean {
  // prettier-ignore
  switch (resource.kind) {
    case 'directory':
      return true;
    case 'csi-mount': case 'mount':
      return resource.data === true;
    case 'container': case 'process': case 'idle-helper': case 'cgroup': case 'pod-directory':
    case 'iptables': case 'nftables': case 'firewalld': case 'ip-lease': case 'cni-cache': case 'netns':
    case 'service': case 'csi-claim': case 'task': case 'address': case 'volume-attachment':
      return false;
  }
}

export const isLive = (one: Resource): one is Runnable & { readonly live: true } => 'live' in one && one.live === true;
export const isHarmless = (one: Resource): boolean => 'harmless' in one && one.harmless === true;
export const isNetwork = ({ step }: Resource): boolean => NETWORK_STEPS.includes(step);
export const hostPortsOf = (one: Resource): readonly Port[] => ('ports' in one && one.ports) || [];
export const usesOf = (one: Resource): readonly Use[] => ('uses' in one && one.uses) || [];
export const vetoesOf = (one: Resource): readonly Use[] => ('vetoedBy' in one && one.vetoedBy) || [];

/** The addresses that it holds or names. */
export const addressesOf = (one: Resource): readonly string[] =>
  one.kind === 'ip-lease' ? [one.address] : 'addresses' in one ? one.addresses : [];

export const resourceKey = ({ kind, id }: ResourceRef): string => `${kind}/${id}`;
export const refOf = ({ kind, id, detail }: ResourceRef): ResourceRef => ({ kind, id, detail });
