import { isAgentService } from '../../model/kinds/consul.ts';
import { isRunning, livenessOf } from '../../model/owner.ts';
import type { Cause, LeakReason, SourceHoldReason } from '../../model/reason.ts';
import { isData, isLive, type Resource } from '../../model/resource.ts';
import type { Keep, SourceHold, Unwanted } from '../../model/verdict.ts';
import {
  INDEX_REWOUND,
  isKept,
  keep,
  keepWithFinding,
  nodeNotReady,
  ownOwner,
  type ServerVerdict,
} from '../verdicts.ts';
import type { Answer } from './api.ts';
import type { AllocationOnHost } from './attribute.ts';
import type { Client } from './client.ts';
import { awaitsPoststop, clientsTurnMs } from './clients-turn.ts';
import { CLUSTER_UNPROVEN, NODE_UNKNOWN } from './cluster.ts';
import { isScaffolding } from './files.ts';
import { findingsOf } from './findings.ts';
import type { Memo } from './memo.ts';
import { verdictOfRecord } from './record.ts';
import type { NodeRecord } from './schema.ts';
import { isPoststop } from './shutdown.ts';
import { isExec2Shim } from './tasks.ts';

/** A client reports a clean stop a moment before it has taken the network down. */
const SETTLE_MS = 5000;

/** All that the verdict on one allocation rests on. */
export interface Facts {
  readonly onHost: AllocationOnHost;
  readonly answer: Answer;
  /** Already updated with the answer. */
  readonly memo: Memo;
  readonly client: Client;
  /** This host's node, and the node that the allocation was placed on. Undefined: the server knows no such node. */
  readonly thisNode: NodeRecord | undefined;
  readonly itsNode: NodeRecord | undefined;
  /** A live allocation names it as its predecessor. */
  readonly hasSuccessor: boolean;
  readonly isClusterProven: boolean;
  /** The local client answered for it. */
  readonly hasRunner?: boolean;
  /** The client's `gc.container = false`. Undefined when it is not known. */
  readonly keepsContainers?: boolean;
}

/** The table of verdicts. Pure; the first row that matches wins. */
export function verdictOf(facts: Facts): Keep | Unwanted {
  const cause = serverVerdict(facts);
  const { answer, onHost } = facts;
  if (isKept(cause)) return keep(cause, answer.record && findingsOf(answer.record, answer.serverTimeMs, onHost));
  if (facts.onHost.own) return ownOwner(cause);
  if (cause.reason !== 'Terminated' && isSupervised(facts)) {
    return keepWithFinding('Supervised', `${cause.message}, but the Nomad client still supervises it and will stop it`);
  }
  if (lacksProof(facts)) {
    return keepWithFinding('Unproven', `${cause.message}, but there is no proof that it belongs to this Nomad client`);
  }
  return unwanted(cause, facts);
}

function unwanted(cause: Cause<LeakReason>, facts: Facts): Unwanted {
  const { onHost, memo, answer, client } = facts;
  const { ended, shutdown } = memo.last ?? {};
  const final = cause.reason === 'Terminated';
  const running = isRunning(onHost);
  const held = running ? reasonToHold(cause.reason, facts) : reasonToHoldDead(cause.reason, facts);
  const leastGraceMs = running ? undefined : clientsTurnMs(facts);
  const unobserved = running && mayBeStoppedByClient(cause.reason) && missingHelper(onHost) && !ended;
  const caveat = (unobserved || leastGraceMs) && !held ? ', but the client may still be stopping it' : '';
  return {
    is: 'unwanted',
    reason: cause.reason,
    message: cause.message + caveat,
    noun: `${answer.record?.ClientStatus ?? 'forgotten'} allocation`,
    evidence: evidenceOf(facts),
    proof: memo.proof,
    final,
    spare: keptOnPurpose(facts, final),
    holds: [...(held ? [held] : []), ...reasonsToKeepData(facts)],
    // A client that restarts begins its shutdown delays again, and needs a moment to reconnect to its helpers.
    basis: ended ? 'ended' : `client ${client.agent ?? 'down'}, ${held?.reason ?? 'free'}`,
    extraGraceMs: unobserved ? shutdown?.budgetMs : undefined,
    leastGraceMs,
    stop: shutdown,
  };
}

function serverVerdict({ answer, memo, itsNode, onHost, client }: Facts): ServerVerdict {
  const cause = verdictOfRecord(answer.record, itsNode, memo.last?.nodeDeleted);
  if (cause.reason !== 'Terminated' || !answer.record || answer.record.ClientStatus !== 'complete') return cause;
  const justStopped = Math.abs(answer.serverTimeMs - (answer.record.ModifyTime ?? 0) / 1e6) < SETTLE_MS;
  if (!justStopped || !client.agent || isRunning(onHost)) return cause;
  return { reason: 'Stopping', message: 'it has just stopped, and the client is cleaning up' };
}

/** The drivers for Podman and exec2 start neither an executor nor a `docker_logger`. */
const lacksDriverHelper = (one: Resource): boolean =>
  isLive(one) && (one.kind === 'container' ? one.via === 'podman' : isExec2Shim(one));

/** What a running allocation would need for `isSupervised` to show that the client has let go of it. */
function missingHelper({ helpers, resources }: AllocationOnHost): string | undefined {
  if (!helpers.some(({ role }) => role === 'logmon')) return 'logmon';
  return resources.some(lacksDriverHelper) ? 'executor or docker_logger' : undefined;
}

const mayBeStoppedByClient = (reason: LeakReason): boolean => reason === 'Forgotten' || reason === 'Lost';

/**
 * A client stays connected to the logmon of each task that it runs. One restarted during a shutdown delay reconnects
 * only to the driver's helper. It does that after a failed restore too, but then deletes the directory with the record.
 */
function isSupervised({ onHost, hasRunner }: Facts): boolean {
  return (
    hasRunner === true ||
    [...onHost.helpers, ...(onHost.proof ? onHost.helpersElsewhere : [])].some(
      ({ role, connected, directoryDeleted }) => connected && (role === 'logmon' || !directoryDeleted),
    )
  );
}

/** Safety rule 2. A service does not name its cluster, and its allocation may run on any host. */
function lacksProof({ onHost, memo, client }: Facts): boolean {
  const hasOnlyServices = onHost.resources.length > 0 && onHost.resources.every(isAgentService);
  return memo.proof === undefined && (isRunning(onHost) || onHost.foreign || client.hasSecondClient || hasOnlyServices);
}

/** A running allocation may be the only copy that still serves, or the servers may have been restored or rebuilt. */
function reasonToHold(verdict: LeakReason, facts: Facts): SourceHold | undefined {
  const { onHost, memo, client, thisNode, isClusterProven } = facts;
  const hold = (reason: SourceHoldReason, message: string): SourceHold => ({ reason, message });
  if (memo.last?.onlyCopy) return hold('OnlyCopy', 'it still runs, and nothing has replaced it');
  if (memo.rewound) return INDEX_REWOUND;
  if (!mayBeStoppedByClient(verdict)) return undefined;
  if (!isClusterProven) return NODE_UNKNOWN;
  if (thisNode?.Status !== 'ready') return nodeNotReady(thisNode?.Status);
  if (!client.agent)
    return hold('ClientDown', 'it still runs, and the Nomad client is down and may reattach to it when it starts');
  const missing = missingHelper(onHost);
  if (!missing) return undefined;
  const unseen = `has no ${missing} to show whether the client still manages it`;
  const plan = memo.last?.shutdown;
  if (!plan) return hold('NoShutdownPlan', `it still runs, and ${unseen}`);
  if (!memo.last?.ended && onHost.resources.some((one) => isLive(one) && isPoststop(plan, one.task))) {
    return hold('Poststop', `its poststop task runs, and ${unseen}`);
  }
  return undefined;
}

function reasonToHoldDead(verdict: LeakReason, facts: Facts): SourceHold | undefined {
  if (facts.client.agent || !mayBeStoppedByClient(verdict) || !awaitsPoststop(facts)) return undefined;
  return { reason: 'ClientDown', message: 'its poststop task may still run when the Nomad client starts again' };
}

/** These apply also when the allocation is dead. */
function reasonsToKeepData({ answer, memo, isClusterProven }: Facts): SourceHold[] {
  const message = 'its directory stays, because the servers have lost state that they once had';
  const rewound = { ...INDEX_REWOUND, message, keeps: isData };
  // A record that was given up on a deleted node settles its volumes. Its directory stays until its own cluster forgets it.
  const unproven = memo.last?.nodeDeleted ? { ...CLUSTER_UNPROVEN, keeps: isData } : CLUSTER_UNPROVEN;
  // Only the cluster that placed it can have its record.
  const isOwnCluster = isClusterProven || answer.record !== undefined;
  return [...(isOwnCluster ? [] : [unproven]), ...(memo.rewound ? [rewound] : [])];
}

/**
 * Safety rule 7 for the directory, and rule 2 for services. An ended allocation also keeps Nomad's own mounts in its
 * directory, until the client's GC.
 */
function keptOnPurpose(
  { onHost, answer, memo, hasSuccessor, keepsContainers }: Facts,
  terminated: boolean,
): Resource[] {
  const keepsExited = terminated && (keepsContainers ?? !memo.outlived);
  return onHost.resources.filter((resource) => {
    if (resource.step === 'directory') return answer.record !== undefined || hasSuccessor;
    if (isAgentService(resource)) return memo.proof === undefined;
    if (resource.step === 'container') return keepsExited && !isLive(resource);
    return terminated && isScaffolding(resource);
  });
}

function evidenceOf({ answer, memo, itsNode, thisNode, onHost }: Facts): string[] {
  const { record } = answer;
  const liveness = livenessOf(onHost);
  return [
    record
      ? `its record at index ${record.ModifyIndex}: desired ${record.DesiredStatus}, client ${record.ClientStatus} (the allocation's two statuses)`
      : `a lookup by its ID returned 404 at index ${answer.index}`,
    ...(record?.NextAllocation ? [`replaced by ${record.NextAllocation}`] : []),
    `its node is ${(memo.last ? itsNode : thisNode)?.Status ?? 'unknown to the server'}`,
    liveness.is === 'unknown' ? `it may still run: ${liveness.why}` : `it is ${liveness.is}: ${liveness.by.join('; ')}`,
    memo.proof ?? 'its resources are named exactly as Nomad names them',
  ];
}
