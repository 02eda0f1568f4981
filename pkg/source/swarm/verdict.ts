import { z } from 'zod';
import { isRunning, type OwnerOnHost, type Traits } from '../../model/owner.ts';
import type { Finding, KeepReason } from '../../model/reason.ts';
import { isLive } from '../../model/resource.ts';
import type { Keep, SourceHold, Unwanted } from '../../model/verdict.ts';
import { memoReader } from '../memos.ts';
import {
  INDEX_REWOUND,
  isKept,
  keep,
  keepWithFinding,
  nodeNotReady,
  ownOwner,
  type ServerVerdict,
} from '../verdicts.ts';
import { stopMsOf, type SwarmNode, type Task } from './api.ts';
import { brokenNetwork, stuckStopping } from './findings.ts';

export const FINAL = ['complete', 'shutdown', 'failed', 'rejected', 'remove'];
/** A swarm's one container for each task, as a stop plan names it. */
export const CONTAINER = 'container';

const memo = z.object({
  version: z.literal(1),
  /** From its last record, if this cluster ever placed it here. */
  placed: z.object({ nodeId: z.string(), stopMs: z.number(), nodeIndex: z.number() }).optional(),
  rewound: z.boolean().optional(),
});

export type Memo = z.infer<typeof memo>;
export const { recall: recallMemo } = memoReader<Memo>(memo, { version: 1 });

export interface TaskOnHost extends OwnerOnHost {
  readonly traits: Traits;
  /** The node that its container's label names. */
  readonly labelledNode: string;
  /** allocgc itself runs in it. */
  readonly own: boolean;
  /** The networks that its container is connected to, while that runs. */
  readonly networks?: readonly string[];
}

export interface Facts {
  readonly onHost: TaskOnHost;
  readonly record: Task | undefined;
  /** Already updated with the record. */
  readonly memo: Memo;
  readonly nodeId: string;
  /** This engine's node, and the task's. Undefined: the managers know no such node. */
  readonly thisNode: SwarmNode | undefined;
  readonly itsNode: SwarmNode | undefined;
  readonly serverTimeMs: number;
}

/** A task's absence comes with no index, but a node whose own version has gone back shows restored managers. */
export function updateMemo(before: Memo, { onHost, record, itsNode }: Omit<Facts, 'memo'>): Memo {
  if (record?.NodeID !== onHost.labelledNode) {
    const rewound = itsNode !== undefined && itsNode.Version.Index < (before.placed?.nodeIndex ?? 0);
    return { ...before, rewound: before.rewound ?? (rewound || undefined) };
  }
  const stopMs = stopMsOf(record);
  return { version: 1, placed: { nodeId: record.NodeID, stopMs, nodeIndex: itsNode?.Version.Index ?? 0 } };
}

function serverVerdict({ record, memo: { placed }, itsNode }: Facts): ServerVerdict {
  const deleted = { reason: 'NodeDeleted', message: 'its node was removed from the swarm' } as const;
  if (!record) return placed && !itsNode ? deleted : { reason: 'Forgotten', message: 'the managers have no such task' };
  const { State } = record.Status;
  const givenUp = [...FINAL, 'orphaned'].includes(record.DesiredState) || State === 'orphaned';
  // A task that waits out a restart delay is `ready`, with a container that has only been created.
  if (!givenUp && !FINAL.includes(State))
    return { reason: 'Wanted', message: `the managers want it, and it is ${State}` };
  if (givenUp && !itsNode) return deleted;
  if (FINAL.includes(State)) return { reason: 'Terminated', message: `the task has ended as ${State}` };
  if (State === 'orphaned' || itsNode?.Status.State === 'down') {
    return { reason: 'Lost', message: 'the managers lost contact with its node, and no longer want it' };
  }
  return { reason: 'Stopping', message: 'it was told to stop, and has not ended yet' };
}

function findingsOf(reason: KeepReason, { record, onHost, serverTimeMs }: Facts): Finding[] {
  if (!record) return [];
  return reason === 'Stopping' ? stuckStopping(record, serverTimeMs) : brokenNetwork(record, onHost.networks);
}

/** The table of verdicts. Pure; the first row that matches wins. */
export function verdictOf(facts: Facts): Keep | Unwanted {
  const { onHost, record, memo: known, nodeId, thisNode } = facts;
  const cause = serverVerdict(facts);
  if (isKept(cause)) return keep(cause, findingsOf(cause.reason, facts));
  if (onHost.own) return ownOwner(cause);
  const running = isRunning(onHost);
  if (running && onHost.labelledNode !== nodeId && !known.placed) {
    return keepWithFinding('Unproven', `${cause.message}, but its label names a different node from this engine's`);
  }

  const final = cause.reason === 'Terminated';
  const engineMayAct = cause.reason === 'Forgotten' || cause.reason === 'Lost';
  const held = running ? reasonToHold(engineMayAct, facts) : undefined;
  const stopMs = known.placed?.stopMs;
  return {
    is: 'unwanted',
    ...cause,
    noun: 'task',
    evidence: [
      record
        ? `its record: desired ${record.DesiredState}, state ${record.Status.State}`
        : 'a lookup by its ID returned 404',
      `this node is ${thisNode?.Status.State ?? 'unknown to the managers'}`,
      `its container is labelled with node ${onHost.labelledNode}`,
    ],
    final,
    // The engine keeps the containers of the task history, and removes each with its record.
    spare: final ? onHost.resources.filter((one) => !isLive(one)) : [],
    holds: held ? [held] : [],
    // A node that returns gives its own engine the first turn again.
    basis: `${cause.reason}, ${held?.reason ?? 'free'}`,
    extraGraceMs: running && engineMayAct ? (stopMs ?? stopMsOf()) : undefined,
    stop: stopMs === undefined ? undefined : { delayMs: 0, tasks: [{ name: CONTAINER, tier: 1, timeoutMs: stopMs }] },
  };
}

/** A ready node has a session with the managers, so its engine knows all that they do. */
function reasonToHold(engineMayAct: boolean, { memo: { rewound }, thisNode }: Facts): SourceHold | undefined {
  if (rewound) return INDEX_REWOUND;
  return engineMayAct && thisNode?.Status.State !== 'ready' ? nodeNotReady(thisNode?.Status.State) : undefined;
}
