// Every reason to hold a leak. The planner folds this list, `explain` prints its results, and the manual's table of
// holds is generated from it. Where several rules hold a leak, the first one is shown.
import { originText } from '../model/fleet.ts';
import type { Entry, Ledger } from '../model/ledger.ts';
import { livenessOf } from '../model/owner.ts';
import type { HoldReason, SourceHoldReason } from '../model/reason.ts';
import { isData, isLive, isNetwork, type Resource, vetoesOf } from '../model/resource.ts';
import type { JudgedOwner } from '../model/source.ts';
import { briefly } from '../model/text.ts';
import type { Hold, Unwanted } from '../model/verdict.ts';
import { countsForBrake, countsForDataBrake, mayRun } from './brake.ts';
import { hasAny } from './exemptions.ts';
import type { Policy } from './types.ts';

/** What the rules know of one leak. */
export interface LeakFacts {
  readonly judged: JudgedOwner;
  readonly verdict: Unwanted;
  /** What it has, less what the scheduler keeps on purpose. */
  readonly leaked: readonly Resource[];
  readonly running: boolean;
  readonly entry?: Entry;
  readonly exemptBy?: string;
  readonly isJobKnown: boolean;
  readonly braked: boolean;
  readonly dataBraked: boolean;
}

/** What is known besides, once its grace is over and no other rule holds all of it. */
export interface DueLeak extends LeakFacts {
  readonly collect: ReadonlySet<string>;
  /** What nothing keeps. */
  readonly removable: readonly Resource[];
  readonly vetoOf: (resource: Resource) => string | undefined;
}

/** Undefined when the rule does not apply to a leak. */
type Check = (Omit<Hold, 'reason'> & { readonly holds: boolean }) | undefined;
export type RuleResult = Hold & { readonly holds: boolean };

export interface Rule {
  readonly safetyRule: number;
  readonly approvable: boolean;
  /** For the manual. */
  readonly meaning: string;
  readonly remedy: string;
  readonly check?: (leak: LeakFacts, ledger: Ledger, policy: Policy) => Check;
  readonly checkWhenDue?: (leak: DueLeak) => Check;
}

const held = (message: string, keeps?: Hold['keeps']): Check => ({ holds: true, message, keeps });
const passed = (message: string): Check => ({ holds: false, message });

/** The source has weighed its scheduler's facts. */
const bySource =
  (reason: SourceHoldReason) =>
  ({ verdict }: LeakFacts): Check => {
    const hold = verdict.holds.find((one) => one.reason === reason);
    return hold && held(hold.message, hold.keeps);
  };

/** A process in its network namespace would show that it runs. So the network of an unseen owner has no user. */
function runtimeUnseen({ judged, verdict }: LeakFacts): Check {
  const liveness = livenessOf(judged);
  if (liveness.is === 'unknown') return held(`it may still run: ${liveness.why}`, (one) => !isNetwork(one));
  return verdict.reason === 'Unused' ? undefined : passed(`it is ${liveness.is}: ${liveness.by.join('; ')}`);
}

function brake({ judged, braked, dataBraked }: LeakFacts): Check {
  if (braked) return held('the brake is engaged, because the server forgot most running owners at once');
  if (dataBraked) return held('the brake keeps its data, because the server forgot most owners at once', isData);
  const counts = countsForBrake(judged) || countsForDataBrake(judged);
  return counts ? passed('it is not one of many that were forgotten at once') : undefined;
}

function fleetBrake({ judged }: LeakFacts, { fleet }: Ledger): Check {
  if (!fleet?.brake?.isOn) return undefined;
  const set = `the fleet brake was engaged${originText(fleet.brake)}`;
  return mayRun(judged) ? held(set) : held(`${set}, and keeps its data`, isData);
}

const withoutPlugin =
  (reason: HoldReason) =>
  ({ leaked }: LeakFacts): Check => {
    const why = (one: Resource): string | undefined =>
      one.kind === 'csi-mount' && one.needsApproval?.reason === reason ? one.needsApproval.message : undefined;
    const message = leaked.map(why).find(Boolean);
    return message ? held(message, (one) => why(one) !== undefined) : undefined;
  };

/** Nothing of a running owner is removed, so what cannot be stopped holds all the rest. */
function stillRunning({ judged, leaked, running, collect }: DueLeak): Check {
  const live = leaked.filter(isLive);
  const excluded = live.find(({ kind }) => !collect.has(kind));
  if (excluded) return held(`its ${excluded.kind} still runs, and --collect leaves that kind out`);
  if (!running || live.length > 0) return undefined;
  return held(`${judged.occupants.slice(0, 3).join(', ')}; allocgc will not stop that`);
}

/** A vetoed resource stays by itself. It holds the whole leak only when nothing else can be done. */
function inUse({ leaked, running, collect, removable, vetoOf }: DueLeak): Check {
  const vetoesOn = (some: readonly Resource[]): string => [...new Set(some.flatMap((r) => vetoOf(r) ?? []))].join(', ');
  const collectable = leaked.filter(({ kind }) => collect.has(kind));
  const blocking = vetoesOn(running ? leaked.filter(isLive) : removable.length === 0 ? collectable : []);
  if (blocking) return held(blocking);
  if (vetoesOn(leaked)) return held(vetoesOn(leaked), (one) => vetoOf(one) !== undefined);
  const checked = removable.filter((one) => vetoesOf(one).length > 0);
  return checked.length > 0 ? passed(`nobody else uses its ${briefly(checked)}`) : undefined;
}

const WAIT_FOR_CLIENT = 'Wait for as long as its shutdown can take. Approve it if it still runs after that.';

// prettier-ignore
export const RULES: Readonly<Record<HoldReason, Rule>> = {
  Exempt: { safetyRule: 9, approvable: false,
    meaning: 'An exemption names its namespace, its job or one of its labels. It is listed as a finding, in the phase `Reported`.',
    remedy: 'Remove it by hand, or remove the exemption.',
    check: ({ exemptBy }) => (exemptBy ? held(`it is exempt by its ${exemptBy}`) : passed('it is not exempt')) },
  OperatorHold: { safetyRule: 9, approvable: false,
    meaning: 'An operator has put a hold on it.',
    remedy: 'Release it when it is no longer needed.',
    check: ({ entry }) => (entry?.hold ? held('an operator holds it') : passed('no operator holds it')) },
  Paused: { safetyRule: 9, approvable: false,
    meaning: 'An operator has paused this node.',
    remedy: 'Resume the node.',
    check: (_, { paused }) => (paused ? held('this node is paused') : passed('this node is not paused')) },
  FleetPaused: { safetyRule: 9, approvable: false,
    meaning: 'An operator has paused the whole fleet. The message says who, when and why.',
    remedy: 'Ask that operator. Then run `allocgc resume --fleet`.',
    check: (_, { fleet }) => (fleet?.pause?.isOn ? held(`the fleet was paused${originText(fleet.pause)}`) : undefined) },
  AgentHold: { safetyRule: 9, approvable: false, check: bySource('AgentHold'),
    meaning: "The controller keeps this record because the node's own agent holds the workload, or may hold it.",
    remedy: "End the hold on that node. The leak's message names the node." },
  RuntimeUnseen: { safetyRule: 4, approvable: true, check: runtimeUnseen,
    meaning: 'allocgc cannot list the tasks of its driver, so it may still run. In enforce mode its network is still removed, if no process is in it.',
    remedy: 'Check with that runtime that it has ended. Then approve it.' },
  ClusterUnproven: { safetyRule: 11, approvable: true, check: bySource('ClusterUnproven'),
    meaning: "The Nomad client is down, and nothing shows that the servers are this node's. Its volumes and directory stay.",
    remedy: "Check the servers' address, and start the client. If the address is right, approve it." },
  OnlyCopy: { safetyRule: 1, approvable: true, check: bySource('OnlyCopy'),
    meaning: 'The server counts it as failed and has not replaced it, but it still runs. It may be the only copy that serves.',
    remedy: 'Start a replacement, which ends the hold. Approve it only if you accept downtime.' },
  IndexRewound: { safetyRule: 1, approvable: true, check: bySource('IndexRewound'),
    meaning: 'The servers were restored or rebuilt, and have lost its record. If it has stopped, allocgc keeps its directory and removes the rest. The hold continues even after their index has caught up.',
    remedy: 'Start the workload again through the scheduler, and save its data. Then approve it.' },
  NodeNotReady: { safetyRule: 1, approvable: true, check: bySource('NodeNotReady'),
    meaning: 'It still runs, and the server does not show this node as ready. The node may return and take it back.',
    remedy: 'Reconnect the node. Approve it if the node will not return.' },
  ClientDown: { safetyRule: 1, approvable: true, check: bySource('ClientDown'),
    meaning: 'The Nomad client or the kubelet is down. When it starts, it may take the workload back, or run its poststop task.',
    remedy: 'Start the client or the kubelet. Approve it if that will not happen.' },
  NoShutdownPlan: { safetyRule: 1, approvable: true, check: bySource('NoShutdownPlan'), remedy: WAIT_FOR_CLIENT,
    meaning: 'It still runs, and the Nomad client may be stopping it. It has no helper process that would show this, and allocgc never saw how long its shutdown takes.' },
  Poststop: { safetyRule: 1, approvable: true, check: bySource('Poststop'), remedy: WAIT_FOR_CLIENT,
    meaning: 'Its poststop task runs, and has no deadline. It has no helper process to show whether the Nomad client still supervises it.' },
  Brake: { safetyRule: 6, approvable: true, check: brake,
    meaning: 'The server forgot most workloads of this node at once, so the server may be wrong. If it has stopped, allocgc keeps its directory and removes the rest.',
    remedy: 'Check that the servers are right. Only then approve it.' },
  FleetBrake: { safetyRule: 6, approvable: true, check: fleetBrake,
    meaning: 'The server forgot running workloads on many nodes at once, so the server may be wrong. If it has stopped, allocgc keeps its directory and removes the rest.',
    remedy: 'Check that the servers are right. Only then run `allocgc resume --fleet`, or approve this one leak.' },
  LedgerDamaged: { safetyRule: 9, approvable: true,
    meaning: 'The ledger was damaged. It may have had a hold on this leak.',
    remedy: 'Hold again what must stay. Then run `allocgc resume`, which also ends this hold.',
    check: (_, ledger) => (ledger.damaged !== undefined ? held('the ledger was damaged, and may have had a hold on it') : undefined) },
  MaybeExempt: { safetyRule: 9, approvable: true,
    meaning: 'It still runs, there are exemptions, and allocgc never saw which job it belongs to.',
    remedy: 'Approve it if no exemption is meant for it.',
    check: ({ running, isJobKnown }, _, { exempt }) =>
      running && !isJobKnown && hasAny(exempt) ? held('it still runs, and its job is not known, so it may be exempt') : undefined },
  PluginDown: { safetyRule: 7, approvable: true, check: withoutPlugin('PluginDown'),
    meaning: 'The CSI plugin of its volume does not answer on this node. The volume stays, and the later steps wait.',
    remedy: 'Start the plugin. An approval unmounts the volume without telling the plugin.' },
  VolumeUnknown: { safetyRule: 7, approvable: true, check: withoutPlugin('VolumeUnknown'),
    meaning: 'allocgc cannot find the ID that the CSI plugin needs for its volume. The volume stays, and the later steps wait.',
    remedy: 'Read the cause in the message. An approval unmounts the volume without telling the plugin.' },
  StillRunning: { safetyRule: 2, approvable: false, checkWhenDue: stillRunning,
    meaning: 'allocgc may not stop a process that uses its network, directory or volume. Or `--collect` leaves out the kind of its running task.',
    remedy: 'End the process that the message names, or add that kind to `--collect`.' },
  InUse: { safetyRule: 3, approvable: false, checkWhenDue: inUse,
    meaning: 'Someone else uses what is left of it, such as its address or its volume.',
    remedy: 'Nothing is needed. It is removed when the user that the message names has ended.' },
};

const IN_ORDER = Object.entries(RULES) as [HoldReason, Rule][];

/** The results of the rules that apply, in the list's order. */
export const checkRules = (check: (rule: Rule) => Check): RuleResult[] =>
  IN_ORDER.map(([reason, rule]) => {
    const result = check(rule);
    return result ? { reason, ...result } : undefined;
  }).filter((result) => result !== undefined);

export const isApprovable = ({ reason }: Hold): boolean => RULES[reason].approvable;
