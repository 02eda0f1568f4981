import { z } from 'zod';
import type { VolumeClaim } from '../../model/kinds/records.ts';
import type { Cause, LeakReason } from '../../model/reason.ts';
import { quoted } from '../../model/text.ts';
import type { Keep, SourceHold, Unwanted } from '../../model/verdict.ts';
import { memoReader } from '../../source/memos.ts';
import type { Answer } from '../../source/nomad/api.ts';
import { hasExited, isGivenUp, verdictOfRecord } from '../../source/nomad/record.ts';
import type { Allocation, NodeRecord } from '../../source/nomad/schema.ts';
import { isKept, keep, keepWithFinding, type ServerVerdict } from '../../source/verdicts.ts';

const memo = z.object({
  version: z.literal(1),
  name: z.string().optional(),
  namespace: z.string().optional(),
  job: z.string().optional(),
  node: z.string().optional(),
  nodeName: z.string().optional(),
  /** The index of its last record. */
  seenAt: z.number().optional(),
  nodeDeleted: z.boolean().optional(),
  onlyCopy: z.boolean().optional(),
  /** Servers that had lost state reported it missing. The index catching up does not end this. */
  rewound: z.boolean().optional(),
  /** It was unwanted, so it stays in the ledger until its namespace is seen to be without it. */
  suspect: z.boolean().optional(),
});

/** What the ledger keeps about an allocation that has registrations or a claim. */
export type Memo = z.infer<typeof memo>;
export const { recall: recallMemo, readable: readableMemos } = memoReader<Memo>(memo, { version: 1 });

const ONLY_COPY: SourceHold = { reason: 'OnlyCopy', message: 'its tasks may still be serving, with no replacement' };
const REWOUND: SourceHold = {
  reason: 'IndexRewound',
  message: 'it may still run: the servers have lost state, as they do after a restore from a backup',
};

interface Facts {
  readonly answer: Answer;
  /** Already updated with the answer. */
  readonly memo: Memo;
  /** Its node. Undefined: the server knows no such node. */
  readonly node: NodeRecord | undefined;
}

/** A failed restore marks every task dead, and no event says that they exited. They may be serving still. */
const mayStillRun = ({ TaskStates }: Allocation): boolean => !Object.values(TaskStates ?? {}).every(hasExited);

/** @param lostUpTo a "not found" from below this index is not trusted */
export function updateMemo(before: Memo, answer: Answer, node: NodeRecord | undefined, lostUpTo: number): Memo {
  const { record } = answer;
  if (!record) return { ...before, rewound: before.rewound ?? (answer.index < lostUpTo || undefined) };
  const onlyCopy =
    record.ClientStatus === 'failed' && record.DesiredStatus === 'run' && !record.NextAllocation && mayStillRun(record);
  // An older record may be a deposed leader's. It can add a hold, but never end one.
  if (record.ModifyIndex < (before.seenAt ?? 0))
    return { ...before, onlyCopy: before.onlyCopy ?? (onlyCopy || undefined) };
  return {
    ...before,
    name: record.Name,
    namespace: record.Namespace,
    job: record.JobID,
    seenAt: record.ModifyIndex,
    nodeDeleted: (!node && isGivenUp(record)) || undefined,
    onlyCopy: onlyCopy || undefined,
    rewound: record.ModifyIndex > (before.seenAt ?? 0) ? undefined : before.rewound,
  };
}

const serverVerdict = ({ answer, memo, node }: Facts): ServerVerdict =>
  verdictOfRecord(answer.record, node, memo.nodeDeleted);

/** A deleted registration never comes back, so a node that may return keeps its own. */
export function verdictOnServices(facts: Facts): Keep | Unwanted {
  const server = serverVerdict(facts);
  const { node, memo: known } = facts;
  if (isKept(server)) return keep(server);
  if (node && node.Status !== 'ready') {
    return keepWithFinding('NodeNotReady', `${server.message}, but its node is ${node.Status} and may come back`);
  }
  const holds = known.onlyCopy && node ? [ONLY_COPY] : [];
  return unwanted(`${server.message}, and it is still registered`, server, facts, holds);
}

/** What works in place of Nomad's detach call. The names are the workload's, so they are quoted for a shell. */
function waysToRelease({ volume, namespace }: Pick<VolumeClaim, 'volume' | 'namespace'>): string {
  return (
    "Nomad's detach call fails in every release since 1.4, so allocgc cannot release the claim. " +
    'Make sure that the machine is off, then run `nomad system gc`. If the claim stays, run ' +
    `\`nomad volume deregister -force -namespace ${quoted(namespace)} ${quoted(volume)}\`, ` +
    "then `nomad volume register` with the volume's specification. That needs its CSI plugin to run on another node"
  );
}

/** On a live node, the client and the server settle a claim between them. */
export function verdictOnClaim(facts: Facts, claim: VolumeClaim): Keep | Unwanted {
  const server = serverVerdict(facts);
  const { node, memo: known } = facts;
  if (isKept(server)) return keep(server);
  if (known.node === undefined) {
    return keepWithFinding('Unproven', `${server.message}, or of its node. ${waysToRelease(claim)}`);
  }
  if (node && node.Status !== 'down')
    return keep({ reason: 'Stopping', message: 'its node exists, so Nomad releases it' });
  const message = `${server.message}, and it still claims the volume; that machine may still be writing`;
  return unwanted(`${message}. ${waysToRelease(claim)}`, server, facts);
}

function unwanted(message: string, { reason }: Cause<LeakReason>, facts: Facts, holds: SourceHold[] = []): Unwanted {
  const { answer, memo: known, node } = facts;
  const { record } = answer;
  return {
    is: 'unwanted',
    reason,
    message,
    noun: 'allocation',
    evidence: [
      record
        ? `its record at index ${record.ModifyIndex}: desired ${record.DesiredStatus}, client ${record.ClientStatus} (the allocation's two statuses)`
        : `a lookup by its ID returned 404 at index ${answer.index}`,
      `its node ${known.node ?? ''} is ${node?.Status ?? 'unknown to the server'}`,
    ],
    final: reason === 'Terminated',
    spare: [],
    holds: known.rewound ? [REWOUND] : holds,
    basis: reason,
  };
}
