import type { FleetControl } from './fleet.ts';
import type { HookEnd } from './hook.ts';
import type { ResourceRef } from './kinds/common.ts';
import type { Owner, Traits } from './owner.ts';
import type { BlindReason, FindingReason, HoldReason, LeakReason, PhaseReason } from './reason.ts';
import { APPROVABLE_KINDS } from './resource.ts';
import type { Step } from './step.ts';

export const PHASES = ['Suspected', 'Confirmed', 'Held', 'Collecting', 'Collected', 'Failed', 'Reported'] as const;
export type Phase = (typeof PHASES)[number];

/** The reported state of a leak or a finding. */
export interface Status {
  readonly phase: Phase;
  readonly reason: LeakReason | FindingReason | 'Unknown';
  readonly because: PhaseReason | BlindReason;
  /** For a leak that is shown as a finding: what keeps it, besides `--collect`. */
  readonly heldBy?: HoldReason;
  readonly message: string;
  readonly firstSeen: string;
  /** When it entered this phase. */
  readonly since: string;
  /** While it is Suspected: when its grace ends, if no pass is blind until then. It is only shown. */
  readonly dueAt?: string;
  readonly resources: readonly ResourceRef[];
  /** Host ports that it takes from wanted owners. */
  readonly shadows: readonly number[];
  /** Those of the wanted owners that can be told so. */
  readonly blocks?: readonly { readonly port: number; readonly owner: Owner }[];
  /** All the host ports that its resources have. */
  readonly ports?: readonly number[];
  /** The reasons to hold it that an approval would release. */
  readonly releases?: readonly string[];
}

/** Covers one verdict, and the reasons to hold that the operator could see when giving it. */
export interface Approval {
  readonly verdict: string;
  readonly releases: readonly string[];
  /** The UID of the object that gave it, if one did. It ends with that object. */
  readonly by?: string;
  /** Who gave it, if that is known. */
  readonly operator?: string;
}

/** An object's spec when it was last applied. Only a change from this is a new command. */
export interface AppliedCommand {
  /** The key of its owner. Absent for the node's own report, whose `hold` is the pause. */
  readonly owner?: string;
  readonly uid: string;
  readonly generation: number;
  readonly approved: boolean;
  readonly hold?: boolean;
}

/** When a task was asked to stop, and when it was last killed. */
export interface Signalled {
  readonly task: string;
  readonly at: number;
  readonly killedAt?: number;
  /** What was left of a shared period at that time. */
  readonly leftMs?: number;
}

export interface HookProgress {
  readonly task: string;
  /** How often it was started. */
  readonly runs: number;
  /** When the process that runs it last confirmed that. */
  readonly seenAt: number;
  readonly ended?: HookEnd;
}

export interface Progress {
  /** The shutdown delay counts from here. */
  readonly startedAt: number;
  /** When the last attempt to remove its services ended, whether or not it succeeded. */
  readonly deregisteredAt?: number;
  readonly signalled: readonly Signalled[];
  readonly hooks?: readonly HookProgress[];
  readonly removed: readonly ResourceRef[];
  readonly failure?: { readonly step: Step; readonly count: number; readonly at: number; readonly message: string };
}

export interface Wait {
  /** How long it has been seen unwanted. */
  readonly seenMs: number;
  /** False after a blind pass: the time up to the next pass does not count. */
  readonly sighted: boolean;
  readonly basis: string;
  readonly running: boolean;
  readonly braked: boolean;
  /** The brake keeps its directory, also when it is dead. */
  readonly dataBraked?: boolean;
  readonly approval?: Approval;
  readonly progress?: Progress;
}

export interface Entry {
  readonly owner: Owner;
  readonly memo?: unknown;
  /** For when its record has gone. Of the labels, only those that an exemption has asked about. */
  readonly traits?: Traits;
  /** An operator's hold. */
  readonly hold?: boolean;
  /** It was a leak while some kinds could not be listed. The entry stays until they can. */
  readonly unseen?: boolean;
  /** Present while the owner is unwanted. */
  readonly wait?: Wait;
  readonly statuses: readonly Status[];
}

/** The agent's durable memory. Every numeric time in it is ledger time. */
export interface Ledger {
  readonly version: 1;
  /** Ledger time: it runs only while an agent is running, and follows no wall clock. */
  readonly timeMs: number;
  /** The host's monotonic clock at `timeMs`, so that two agents never count the same interval twice. */
  readonly tickedAt: number;
  readonly paused: boolean;
  /** Where a damaged predecessor was set aside. Until an operator resumes, every leak is Held. */
  readonly damaged?: string;
  /** The cluster identity of each source. */
  readonly clusters: Readonly<Record<string, string>>;
  /** What each source keeps about its servers as a whole. */
  readonly histories?: Readonly<Record<string, unknown>>;
  readonly owners: Readonly<Record<string, Entry>>;
  /** By the name of each Kubernetes object. */
  readonly applied?: Readonly<Record<string, AppliedCommand>>;
  /** The fleet's pause and brake, as they were last read. They stay in force while the store cannot be read. */
  readonly fleet?: FleetControl;
  /** The IDs of the latest sent commands, so that none is applied twice. */
  readonly taken?: readonly string[];
  /** Random, and new after each hold or pause that was given on this node, and each change of the fleet's pause. */
  readonly stamp?: string;
  /** The owners that recently turned Forgotten: the brake's window. */
  readonly forgotten: readonly {
    readonly source: string;
    readonly key: string;
    readonly node?: string;
    readonly at: number;
    /** It did not run, and counts only for its directory. */
    readonly dead?: boolean;
    /** An operator has released the fleet brake since, so it does not count for that brake again. */
    readonly released?: boolean;
  }[];
  readonly collected: readonly { readonly owner: Owner; readonly status: Status; readonly at: number }[];
}

export const EMPTY_LEDGER: Ledger = {
  version: 1,
  timeMs: 0,
  tickedAt: 0,
  paused: false,
  clusters: {},
  owners: {},
  forgotten: [],
  collected: [],
};

export const isFleetPaused = ({ fleet }: Pick<Ledger, 'fleet'>): boolean => fleet?.pause?.isOn === true;
export const isFleetBraked = ({ fleet }: Pick<Ledger, 'fleet'>): boolean => fleet?.brake?.isOn === true;

/** By a pause of this node, or of the fleet. */
export const isPaused = (ledger: Ledger): boolean => ledger.paused || isFleetPaused(ledger);

/** A leak, as opposed to a finding or something already collected. */
export const isOpenLeak = ({ phase }: Pick<Status, 'phase'>): boolean => phase !== 'Reported' && phase !== 'Collected';

/** A finding that an approval turns into a leak. It stays the same object. */
export const awaitsApproval = ({ resources }: Status): boolean =>
  resources.some(({ kind }) => APPROVABLE_KINDS.includes(kind));

const notable = new WeakMap<Ledger['owners'], Ledger['owners']>();

/**
 * The entries that have a status, a wait or a hold. A large cluster's controller has a hundred thousand others, and a pass
 * reads its ledger a dozen times.
 */
export function notableOwners({ owners }: Pick<Ledger, 'owners'>): Ledger['owners'] {
  const isNotable = ({ statuses, wait, hold }: Entry): boolean =>
    statuses.length > 0 || wait !== undefined || hold === true;
  const found =
    notable.get(owners) ?? Object.fromEntries(Object.entries(owners).filter(([, entry]) => isNotable(entry)));
  notable.set(owners, found);
  return found;
}

export const openLeaks = ({ ledger }: { readonly ledger: Ledger }): { owner: Owner; status: Status }[] =>
  Object.values(notableOwners(ledger)).flatMap(({ owner, statuses }) =>
    statuses.filter(isOpenLeak).map((status) => ({ owner, status })),
  );

/** The leaks past their grace, except those that an operator keeps on purpose with a hold or a pause. */
export const overdueLeaks = (ledger: Ledger): Status[] =>
  Object.values(notableOwners(ledger)).flatMap(({ hold, statuses }) =>
    isPaused(ledger) || hold ? [] : statuses.filter((status) => isOpenLeak(status) && status.phase !== 'Suspected'),
  );

export const shadowedPorts = (passResult: { readonly ledger: Ledger }): Set<number> =>
  new Set(openLeaks(passResult).flatMap(({ status }) => status.shadows));

export const isBraking = (ledger: Ledger): boolean =>
  Object.values(notableOwners(ledger)).some(({ wait, statuses }) =>
    statuses.some((status) => isOpenLeak(status) && (status.because === 'Brake' || (wait?.braked && !wait.approval))),
  );
