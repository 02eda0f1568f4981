import pLimit from 'p-limit';
import { copyWith, memoize } from '../../model/group.ts';
import { isRunning, type Traits } from '../../model/owner.ts';
import { isLive } from '../../model/resource.ts';
import { type Claim, isLeak, type JudgeContext, type JudgedOwner, type Verdicts } from '../../model/source.ts';
import { workloadOf } from '../../model/text.ts';
import { ANYTHING, NEXT_ADDRESS, volumeUse } from '../../model/use.ts';
import { Blind } from '../../model/verdict.ts';
import { requireOneCluster } from '../one-cluster.ts';
import { LOOKUPS_AT_ONCE } from '../replies.ts';
import { judgeUnused, unknown } from '../verdicts.ts';
import { type Answer, NomadApi, type Transport } from './api.ts';
import type { AllocationOnHost, NomadOwner, NomadReaders } from './attribute.ts';
import type { Client } from './client.ts';
import { identifyCluster } from './cluster.ts';
import type { Helper } from './helpers.ts';
import { signingKeys } from './identity.ts';
import { idleHelpers, judgeIdleHelper } from './idle-helpers.ts';
import { livenessEvidence } from './liveness.ts';
import { readableMemos, recallMemo, updateMemo } from './memo.ts';
import { hasStake, type NodeAnswers, type QuietNode } from './quiet-node.ts';
import { isWanted, networkMode, portsOf, traitsOf, volumesOf } from './record.ts';
import type { Allocation, NodeRecord } from './schema.ts';
import { type Facts, verdictOf } from './verdict.ts';
import { type JudgedAllocation, Volumes } from './volumes.ts';

interface ExaminedAllocation extends JudgedAllocation {
  readonly idle: readonly Helper[];
  readonly traits?: Traits;
}

export interface JudgeParts {
  readonly readers: NomadReaders;
  readonly transport: Transport;
  /** Only an agent that watches has one. */
  readonly quiet?: QuietNode;
}

/** Gives every owner a verdict. Safety rule 1: earlier answers can only keep an owner, so a leak takes new ones. */
export async function judge(
  owners: readonly NomadOwner[],
  context: JudgeContext,
  { readers, transport, quiet }: JudgeParts,
): Promise<Verdicts> {
  const { host, signal, collect, mayUseCache } = context;
  const [client] = host.of(readers.client);
  if (!client) throw new Blind('NoNodeId', 'the Nomad client has no node ID');
  const api = new NomadApi(transport, signal);
  const allocations = owners.filter((onHost) => onHost.is === 'allocation');

  const earlier = mayUseCache ? await quiet?.recall(client, allocations, signal) : undefined;
  const kept = earlier && (await verdictsBy(earlier, owners, context, { readers, api, client }));
  if (kept && !hasStake(kept.judged, collect)) return { isCached: true, ...kept };

  quiet?.forget();
  const { nodeId } = client;
  const questions = [
    api.region(),
    api.node(nodeId),
    api.allocationsOn(nodeId),
    signingKeys(transport, signal),
  ] as const;
  const [region, thisNode, list, keys] = await Promise.all(questions);
  await requireOneCluster(context, { id: region, hasNode: thisNode !== undefined }, async () => {
    const [id, node] = await Promise.all([api.region(), api.node(nodeId)]);
    return { id, hasNode: node !== undefined };
  });
  const answers = { region, thisNode, list, keys };
  const verdicts = await verdictsBy(answers, owners, context, { readers, api, client });
  quiet?.remember(answers, client, allocations, hasStake(verdicts.judged, collect));
  return verdicts;
}

/** A wanted allocation costs no request of its own: the node's list is enough to keep it. */
async function verdictsBy(
  { region, thisNode, list, keys }: NodeAnswers,
  owners: readonly NomadOwner[],
  { host, memos, history, collect }: JudgeContext,
  { readers, api, client }: { readers: NomadReaders; api: NomadApi; client: Client },
): Promise<Verdicts> {
  const { nodeId } = client;
  const nodeOf = memoize(async (id: string) => (id === nodeId ? thisNode : api.node(id)));
  const cluster = identifyCluster(history, client, thisNode, keys);

  const { records, serverTimeMs } = list;
  const listed = new Map(records.map((record) => [record.ID, { record, serverTimeMs }]));
  const wanted = records.filter(isWanted);
  const allocations = owners.filter((onHost) => onHost.is === 'allocation');
  const liveness = livenessEvidence(host, readers, client, allocations, cluster.history.unlistedDrivers);
  const readable = readableMemos(memos);
  // A live allocation may still take over the data of these.
  const predecessors = new Set([
    ...wanted.map(({ PreviousAllocation }) => PreviousAllocation),
    ...owners.filter(isRunning).map(({ owner }) => readable.get(owner.id)?.last?.previous),
  ]);
  const ofNode = { client, thisNode, isClusterProven: cluster.isProven };
  const limit = pLimit(LOOKUPS_AT_ONCE);
  const keepsContainers = memoize((node: NodeRecord) => api.keepsContainers(node, region));

  const mayLoseAnything = ({ verdict, onHost, idle }: ExaminedAllocation): boolean =>
    verdict.is === 'unwanted'
      ? isLeak({ verdict, ...onHost }) || onHost.leftStaged
      : idle.length > 0 && collect.has('idle-helper');

  /** Asks the local client, where its answer could change the verdict. */
  async function askClient(onHost: AllocationOnHost, final: boolean): Promise<Partial<Facts> | undefined> {
    // The client logs an error for each question about an allocation that it does not have, so a finding asks none.
    const isAtStake = onHost.resources.some(({ kind }) => collect.has(kind));
    if (!thisNode || !ofNode.client.agent || !(isAtStake || isRunning(onHost))) return undefined;
    if (!final && (isRunning(onHost) || onHost.hasDirectory || onHost.published.length > 0)) {
      return { hasRunner: await limit(() => api.hasRunner(onHost.owner.id, thisNode, region)) };
    }
    const hasExited = onHost.resources.some((one) => one.step === 'container' && !isLive(one));
    return final && hasExited ? { keepsContainers: await keepsContainers(thisNode) } : undefined;
  }

  async function judgeWith(seen: AllocationOnHost, answer: Answer): Promise<ExaminedAllocation> {
    const [{ id }, { record }] = [seen.owner, answer];
    const before = recallMemo(memos.get(id));
    const itsNode = await nodeOf(record?.NodeID ?? before.last?.nodeId ?? nodeId);
    const memo = updateMemo(before, seen, { answer, itsNode, nodeId, generation: cluster.history.generation, wanted });
    const facts = { onHost: seen, answer, memo, itsNode, hasSuccessor: predecessors.has(id), ...ofNode };
    let verdict = verdictOf(facts);
    if (mayLoseAnything({ onHost: seen, verdict, idle: [] })) {
      facts.onHost = liveness.examine(seen, memo);
      verdict = verdictOf(facts);
    }
    const { onHost } = facts;
    const local = verdict.is === 'unwanted' ? await askClient(onHost, verdict.final) : undefined;
    if (local) verdict = verdictOf({ ...facts, ...local });
    return {
      onHost,
      verdict,
      memo,
      idle: record ? idleHelpers(record, onHost, liveness) : [],
      traits: record && traitsOf(record),
    };
  }

  async function judgeOne(onHost: AllocationOnHost): Promise<ExaminedAllocation> {
    const { id } = onHost.owner;
    try {
      const answer = listed.get(id);
      const examined = answer && (await judgeWith(onHost, answer));
      // Safety rule 1: the list can keep an allocation. Before anything is removed, it is looked up by its ID.
      if (examined && !mayLoseAnything(examined)) return examined;
      return await judgeWith(onHost, await limit(() => api.allocation(id)));
    } catch (error) {
      return { onHost, verdict: unknown(error), idle: [] };
    }
  }

  const examined = await Promise.all(allocations.map(judgeOne));
  const volumes = new Volumes(examined, {
    ...ofNode,
    stagings: host.of(readers.volumes).filter(({ step }) => step === 'unstage'),
    asked: new Set(wanted.flatMap(volumesOf)),
    hasStranger: (staging) => liveness.strangersOn(staging).length > 0,
    listVolumes: () => api.volumes(),
    answers: (socket) => readers.volumes.answers(socket),
  });
  const unanswered = examined.filter(({ verdict }) => verdict.is === 'unknown');
  return {
    judged: [
      ...(await Promise.all(examined.map((one) => conclude(one, volumes)))).flat(),
      ...owners.filter((onHost) => onHost.is === 'unused').map(judgeUnused),
      ...(await volumes.unused()),
    ],
    claims: [
      ...wanted.map(claimOf),
      ...unanswered.map(({ onHost }) => ({ by: onHost.owner.id, ports: [], uses: [ANYTHING] })),
    ],
    history: cluster.history,
    cluster: { id: `region ${region}`, knowsNode: thisNode !== undefined },
  };
}

/** The allocation as the planner sees it, and each of its idle helpers. */
async function conclude(examined: ExaminedAllocation, volumes: Volumes): Promise<JudgedOwner[]> {
  const { onHost, verdict, memo, idle, traits } = examined;
  const owner = copyWith(onHost.owner, { name: memo?.last?.name, namespace: memo?.last?.namespace });
  // With host networking, what runs holds the allocation's ports through sockets of its own.
  const ports = memo?.last?.hostPorts ?? [];
  const own = onHost.resources
    .filter(({ kind, id }) => !idle.some(({ process }) => process.kind === kind && process.id === id))
    .map((one) => (isLive(one) && !one.ports?.length && ports.length > 0 ? { ...one, ports } : one));
  const { occupants, unlessRunning } = onHost;
  const { resources, volumes: known } = await volumes.of(examined, own);
  return [
    { owner, resources, occupants, unlessRunning, verdict, traits, memo: memo && { ...memo, volumes: known } },
    ...idle.map((helper) => ({ ...judgeIdleHelper(helper, owner), traits })),
  ];
}

function claimOf(record: Allocation): Claim {
  // A network of the operator's own may keep its leases, and their lock, where allocgc does not look.
  const aboutToJoin =
    networkMode(record).startsWith('cni/') && record.ClientStatus === 'pending' && !record.NetworkStatus;
  return {
    by: record.ID,
    workload: workloadOf({ namespace: record.Namespace, name: record.Name }),
    ports: portsOf(record),
    uses: [...volumesOf(record).map(volumeUse), ...(aboutToJoin ? [NEXT_ADDRESS] : [])],
  };
}
