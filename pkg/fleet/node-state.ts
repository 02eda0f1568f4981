import type { Condition, Leak, NodeReport } from '../report/objects.ts';

const MISSED_HEARTBEATS = 3;
const USUAL_HEARTBEAT_S = 300;
/** The reason of the mark on a report whose agent has crashed. */
export const CRASHED = 'AgentCrashed';
/** The reason that an agent writes into its own report as it stops. */
export const STOPPED = 'AgentStopped';

/** One agent or controller as the store shows it. Anyone with an agent's rights may have written all of it. */
export interface NodeState {
  /** What the store keeps it under. Two nodes may have one name, but never one key. */
  readonly key: string;
  readonly name: string;
  readonly nodeId?: string;
  readonly isController: boolean;
  /** Absent when it cannot be read, or when only leaks are left. */
  readonly report?: NodeReport;
  /** Differs for each heartbeat. Absent when only leaks are left. */
  readonly beat?: string;
  /** When the report was last written, by the store's clock. */
  readonly writtenAt?: number;
  /** The controller's mark on the report of a silent agent. */
  readonly stale?: Condition;
  readonly leaks: readonly Leak[];
  /** What of it was refused, and why. */
  readonly unreadable?: string;
  /** What operators have asked for, and the report may not show yet. The holds are owners' IDs. */
  readonly waiting: { readonly pause: boolean; readonly holds: readonly string[] };
  /** Its agent may hold a leak that is not among `leaks`. */
  readonly hidesHolds: boolean;
}

export const allowedSilenceMs = ({ report }: NodeState): number =>
  MISSED_HEARTBEATS * (report?.status.heartbeatSeconds ?? USUAL_HEARTBEAT_S) * 1000;

/** The mark of a crash comes sooner, while what the report says is still recent. */
export const isOutdated = ({ stale }: NodeState): boolean => stale !== undefined && stale.reason !== CRASHED;

export const isStopped = ({ report }: NodeState): boolean =>
  report?.status.conditions.some(({ reason }) => reason === STOPPED) === true;

/** For a reader that cannot wait and see. It needs no controller. */
export const isSilent = (node: NodeState, wallMs: number): boolean =>
  node.stale !== undefined || isStopped(node) || !(wallMs - (node.writtenAt ?? NaN) <= allowedSilenceMs(node));

/** By a pause of its own, and not by the fleet's. */
export const hasOwnPause = ({ report, waiting }: NodeState): boolean => report?.status.paused === true || waiting.pause;

/** The conditions of a report that has the controller's mark. */
export const withMark = (stale: Condition): Condition[] => [{ ...stale, type: 'Ready', status: 'False' }, stale];

export function hidesHolds(report: NodeReport | undefined, leaks: readonly Leak[]): boolean {
  if (!report) return true;
  const { held, findings, unlisted } = report.status.counts;
  const listed = (phase: string): number => leaks.filter(({ status }) => status.phase === phase).length;
  // An exempt owner is shown as a finding.
  return held > listed('Held') || (unlisted > 0 && findings > listed('Reported'));
}

export const byName = (a: NodeState, b: NodeState): number =>
  a.name === b.name ? Number(a.key > b.key) - Number(a.key < b.key) : a.name > b.name ? 1 : -1;
