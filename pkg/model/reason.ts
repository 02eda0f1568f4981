// Every reason that allocgc gives. Each is a metric label or a JSON value, so none is ever renamed.

/** A CamelCase reason for programs, and a sentence for people. */
export interface Cause<R extends string> {
  readonly reason: R;
  readonly message: string;
}

/** The verdicts that make a leak. An idle helper or a stranded attachment is a finding, unless it is collected. */
export const LEAK_REASONS = ['NodeDeleted', 'Forgotten', 'Terminated', 'Lost', 'Unused'] as const;
export type LeakReason = (typeof LEAK_REASONS)[number] | 'IdleHelper' | 'StrandedAttachment';

/** The verdicts that leave an owner to its scheduler. */
export type KeepReason = 'Wanted' | 'Stopping';

// prettier-ignore
export const FINDING_REASONS = [
  'Supervised', 'Unproven', 'OwnOwner', 'IdleHelper', 'DeadLeader', 'BrokenNetwork', 'StuckStopping', 'StrayProcess',
  'NodeNotReady', 'GhostTask', 'StrandedAttachment', 'LeftoverSource', 'DirectoryNotEmpty',
] as const;
export type FindingReason = (typeof FINDING_REASONS)[number];
export type Finding = Cause<FindingReason>;

/** The holds that need a scheduler's own facts, so that its source decides them. */
// prettier-ignore
export type SourceHoldReason =
  | 'OnlyCopy' | 'IndexRewound' | 'NodeNotReady' | 'ClientDown' | 'NoShutdownPlan' | 'Poststop'
  | 'ClusterUnproven' | 'AgentHold';

// prettier-ignore
export type HoldReason =
  | SourceHoldReason | 'Exempt' | 'OperatorHold' | 'Paused' | 'RuntimeUnseen' | 'Brake' | 'LedgerDamaged'
  | 'MaybeExempt' | 'PluginDown' | 'VolumeUnknown' | 'StillRunning' | 'InUse' | 'FleetPaused' | 'FleetBrake';

/** Why a leak or a finding is in its phase. */
export type PhaseReason =
  HoldReason | 'Grace' | 'NotCollected' | 'NotEnforced' | 'Teardown' | 'StepFailed' | 'Verified' | 'Finding';

// prettier-ignore
export type BlindReason =
  | 'Unreachable' | 'Timeout' | 'RateLimited' | 'Forbidden' | 'NoCredentials' | 'NoLeader' | 'NotManager'
  | 'StaleReply' | 'UnexpectedReply' | 'OtherCluster' | 'UnknownNode' | 'WrongNode' | 'ReportsUnreadable'
  | 'NotRoot' | 'OutsideHost' | 'HostUnreadable' | 'FirewallUnreadable' | 'RuntimeDown' | 'WrongRuntime'
  | 'NoNodeId' | 'ClientStarting' | 'Locked' | 'LedgerUnreadable' | 'LedgerUnwritable' | 'NotLeader' | 'Paused' | 'Error';
export type Blindness = Cause<BlindReason>;
