import { z } from 'zod';
import { isRunning, type OwnerOnHost } from '../../model/owner.ts';
import { memoReader } from '../memos.ts';
import type { Answer } from './api.ts';
import { driversOf, hasEnded, hasEndedInOrder, isGivenUp, networkMode, pluginsOf, portsOf } from './record.ts';
import type { Allocation, NodeRecord } from './schema.ts';
import { shutdownOf } from './shutdown.ts';

const taskStop = z.object({ name: z.string(), tier: z.number(), signal: z.string().optional(), timeoutMs: z.number() });
const cgroup = z.object({ name: z.string(), task: z.string() });

const summary = z.object({
  name: z.string(),
  namespace: z.string(),
  nodeId: z.string(),
  createIndex: z.number(),
  modifyIndex: z.number(),
  previous: z.string().optional(),
  /** The CSI node plugins that it runs, each with the directory at which it sees its mounts. */
  plugins: z.array(z.object({ id: z.string(), baseDir: z.string() })).optional(),
  ended: z.boolean(),
  /** The client stopped it in the usual way, and goes on to remove its network. */
  endedInOrder: z.boolean().optional(),
  /** Of the tasks whose exit is not recorded. */
  drivers: z.array(z.string()).optional(),
  /** Failed, still desired, and without a successor. */
  onlyCopy: z.boolean(),
  nodeDeleted: z.boolean(),
  /** The ports that its own sockets may hold. */
  hostPorts: z.array(z.object({ port: z.number(), address: z.string().optional() })),
  shutdown: z.object({ delayMs: z.number(), budgetMs: z.number(), tasks: z.array(taskStop).readonly() }).optional(),
});

const memo = z.object({
  version: z.literal(1),
  /** Safety rule 2: how it was shown to be this client's. */
  proof: z.string().optional(),
  /** From its last record, for when that has gone. */
  last: summary.optional(),
  /** Its v1 cgroups, whose names are random. */
  cgroups: z.array(cgroup).readonly().optional(),
  /** Its CSI volumes, with the storage provider's ID of each. */
  volumes: z.array(z.object({ plugin: z.string(), volume: z.string(), externalId: z.string().optional() })).optional(),
  /** The generation of the cluster that gave its last record. */
  generation: z.number().optional(),
  /** A server once reported it missing at an index older than its record. The index catching up does not end this. */
  rewound: z.boolean().optional(),
  /** It was seen running after it had ended, so Nomad did not keep its containers on purpose. */
  outlived: z.boolean().optional(),
});

/** What the ledger keeps about an allocation. */
export type Memo = z.infer<typeof memo>;

export const { recall: recallMemo, readable: readableMemos } = memoReader<Memo>(memo, { version: 1 });

export interface MemoInput {
  readonly answer: Answer;
  /** The node that its record names. Undefined when the server knows no such node. */
  readonly itsNode: NodeRecord | undefined;
  readonly nodeId: string;
  readonly generation: number;
  /** The node's wanted allocations, by the list. */
  readonly wanted: readonly Allocation[];
}

export function updateMemo(before: Memo, onHost: OwnerOnHost & Pick<Memo, 'proof' | 'cgroups'>, news: MemoInput): Memo {
  const { answer, itsNode, nodeId, generation, wanted } = news;
  const { record } = answer;
  const proof =
    before.proof ?? onHost.proof ?? (record?.NodeID === nodeId ? 'the server placed it on this node' : undefined);
  const known = record ? newer(summarise(record, itsNode), before.last) : before.last;
  // A system job's next allocation is not linked to the failed one; it only has the same name.
  const succeeds = (other: Allocation): boolean =>
    other.Name === known?.name && other.Namespace === known.namespace && other.CreateIndex > known.createIndex;
  const last = known?.onlyCopy && wanted.some(succeeds) ? { ...known, onlyCopy: false } : known;
  return {
    version: 1,
    proof,
    last,
    cgroups: onHost.cgroups?.length ? onHost.cgroups : undefined,
    volumes: before.volumes,
    generation: (record ? generation : before.generation) || undefined,
    rewound: isRewound(before, news) || undefined,
    outlived: before.outlived ?? ((last?.ended === true && isRunning(onHost)) || undefined),
  };
}

/** Only a newer record ends it: the old one may be a deposed leader's. */
function isRewound({ rewound, last, generation = 0 }: Memo, { answer, ...now }: MemoInput): boolean {
  const seenAt = last?.modifyIndex ?? 0;
  return answer.record
    ? rewound === true && answer.record.ModifyIndex <= seenAt
    : rewound === true || answer.index < seenAt || (last !== undefined && generation !== now.generation);
}

type Summary = z.infer<typeof summary>;

/** Deposed or restored servers can answer with an older record. It can add a hold, but never end one. */
const newer = (now: Summary, before: Summary | undefined): Summary =>
  before && now.modifyIndex < before.modifyIndex ? { ...before, onlyCopy: before.onlyCopy || now.onlyCopy } : now;

function summarise(record: Allocation, node: NodeRecord | undefined): Summary {
  return {
    name: record.Name,
    namespace: record.Namespace,
    nodeId: record.NodeID,
    createIndex: record.CreateIndex,
    modifyIndex: record.ModifyIndex,
    previous: record.PreviousAllocation || undefined,
    plugins: pluginsOf(record),
    ended: hasEnded(record),
    endedInOrder: hasEndedInOrder(record) || undefined,
    drivers: driversOf(record),
    onlyCopy: record.ClientStatus === 'failed' && record.DesiredStatus === 'run' && !record.NextAllocation,
    nodeDeleted: !node && isGivenUp(record),
    hostPorts: networkMode(record) === 'host' ? portsOf(record) : [],
    shutdown: shutdownOf(record),
  };
}
