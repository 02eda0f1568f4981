/**
 * The one teardown path. Each stage starts from a fresh look at the host and the server, then runs its steps in order.
 * `stop` signals whatever is live; every other step removes the resources that name it.
 */
export const STAGES = [
  ['stop'],
  ['helper', 'container', 'sandbox'],
  ['rules', 'netns', 'cni-cache', 'lease'],
  ['unpublish'],
  ['unstage'],
  ['mount', 'cgroup'],
  ['directory'],
  ['deregister'],
  ['detach'],
] as const;

export type Stage = (typeof STAGES)[number];
export type Step = Stage[number];
export const STEPS: readonly Step[] = STAGES.flat();

/** What `--collect default` stands for. */
export const DEFAULT_KINDS: readonly string[] = [
  'container',
  'iptables',
  'ip-lease',
  'cni-cache',
  'netns',
  'csi-mount',
  'mount',
  'process',
  'cgroup',
  'service',
];

/** Collected only when named; otherwise listed as findings. */
export const OPT_IN_KINDS: readonly string[] = ['directory', 'idle-helper', 'csi-claim'];

/** Of those, the ones for which an approval will do in place of naming. */
export const APPROVABLE_KINDS: readonly string[] = ['csi-claim'];

export interface Port {
  readonly port: number;
  /** Absent: every protocol. */
  readonly protocol?: string;
  /** Absent: every address of the host. */
  readonly address?: string;
}

/** A resource as reports, the ledger and the audit log name it. */
export interface ResourceRef {
  readonly kind: string;
  /** Exact, and unique within the kind. */
  readonly id: string;
  readonly detail: string;
}

/** One thing that exists on the host. A source may refine a copy of it, since only the source knows its role. */
export interface Resource extends ResourceRef {
  readonly step: Exclude<Step, 'stop'>;
  /** Names its collector, where several list one kind. */
  readonly via?: string;
  /** It runs a workload's code, so it must be stopped before anything else of its owner goes. */
  readonly live?: boolean;
  /** Removing it destroys data, although it is no directory. */
  readonly data?: boolean;
  /** Its key in the owner's stop plan. */
  readonly task?: string;
  /** Its parent in the same task gets the stop signal, and passes it on as it sees fit. SIGKILL goes to both. */
  readonly follower?: boolean;
  /** It can go only in a lesser way, which an operator must approve. Later steps wait for it. */
  readonly needsApproval?: { readonly reason: string; readonly message: string };
  /** The shared things that it holds, such as `ip:172.26.64.2`. */
  readonly uses?: readonly string[];
  /** Keys of listed resources that end with it, such as a container's network namespace. Their uses are its own. */
  readonly covers?: readonly string[];
  /** It stays while anyone else uses one of these. */
  readonly vetoedBy?: readonly string[];
  /** Host ports whose traffic it takes. */
  readonly ports?: readonly Port[];
}

/** It cannot be made again, so it gets a running owner's protection. */
export const isData = ({ step, data }: Resource): boolean => step === 'directory' || data === true;

const NETWORK_STEPS: readonly Step[] = ['sandbox', 'rules', 'netns', 'cni-cache', 'lease'];
export const isNetwork = ({ step }: Resource): boolean => NETWORK_STEPS.includes(step);

export const resourceKey = ({ kind, id }: ResourceRef): string => `${kind}/${id}`;
export const refOf = ({ kind, id, detail }: ResourceRef): ResourceRef => ({ kind, id, detail });
export const addressUse = (address: string): string => `ip:${address}`;

/** Used by an owner that is about to take an address from a pool whose lock allocgc cannot hold. */
export const NEXT_ADDRESS = 'ip:next';

/** Used by an owner that the server will not tell about: it may have asked for anything. */
export const UNSEEN = 'unseen';
