import pLimit from 'p-limit';
import { isRunning, type Traits } from '../../model/owner.ts';
import { isLive } from '../../model/resource.ts';
import { type Claim, isLeak, type JudgeContext, type JudgedOwner, type Verdicts } from '../../model/source.ts';
import { workloadOf } from '../../model/text.ts';
import { ANYTHING, NEXT_ADDRESS, volumeUse } from '../../model/use.ts';
import { Blind } from '../../model/verdict.ts';
import { LOOKUPS_AT_ONCE } from '../replies.ts';
import { judgeUnused, unknown } from '../verdicts.ts';
import type { Answer, NomadApi } from './api.ts';
import type { AllocationOnHost, NomadOwner, NomadReaders } from './attribute.ts';
import type { Client } from './client.ts';
import type { Cluster } from './cluster.ts';
import type { Helper } from './helpers.ts';
import { IDLE_HELPER, idleHelpers, judgeIdleHelper } from './idle-helpers.ts';
import { LivenessEvidence } from './liveness.ts';
import { readableMemos, recallMemo, updateMemo } from './memo.ts';
import { isWanted, networkMode, portsOf, traitsOf, volumesOf } from './record.ts';
import type { Allocation, NodeRecord } from './schema.ts';
import { type Facts, verdictOf } from './verdict.ts';
import { type JudgedAllocation, Volumes } from './volumes.ts';

export interface Setting {
  readonly client: Client;
  readonly region: string;
  readonly cluster: Cluster;
  readonly thisNode: NodeRecord | undefined;
  readonly listed: readonly Extract<Answer, { record: Allocation }>[];
  readonly readers: NomadReaders;
}

interface ExaminedAllocation extends JudgedAllocation {
  readonly idle: readonly Helper[];
  readonly traits?: Traits;
}

/** The requests for one observation. A wanted allocation needs no lookup: the node's list is enough to keep it. */
export class AllocationJudge {
  readonly #api: NomadApi;
  readonly #context: JudgeContext;
  readonly #owners: readonly NomadOwner[];
  readonly #allocations: readonly AllocationOnHost[];
  readonly #setting: Setting;
  readonly #liveness: LivenessEvidence;
  readonly #wanted: readonly Allocation[];
  readonly #listed: ReadonlyMap<string, Answer>;
  /** The allocations whose data a live one may still take over. */
  readonly #predecessors: ReadonlySet<string | null | undefined>;
  readonly #nodes = new Map<string, Promise<NodeRecord | undefined>>();
  readonly #limit = pLimit(LOOKUPS_AT_ONCE);
  #keepsContainers: Promise<boolean | undefined> | undefined;

  constructor(api: NomadApi, context: JudgeContext, owners: readonly NomadOwner[], setting: Setting) {
    this.#api = api;
    this.#context = context;
    this.#owners = owners;
    this.#setting = setting;
    this.#wanted = setting.listed.map(({ record }) => record).filter(isWanted);
    this.#listed = new Map(setting.listed.map((answer) => [answer.record.ID, answer]));
    this.#nodes.set(setting.client.nodeId, Promise.resolve(setting.thisNode));
    this.#allocations = owners.filter((onHost) => onHost.is === 'allocation');
    const { client, cluster, readers } = setting;
    const [binds] = context.host.of(readers.binds);
    if (!binds) throw new Blind('HostUnreadable', 'cannot read the mounts of other namespaces');
    this.#liveness = new LivenessEvidence({
      client,
      allocations: this.#allocations,
      processes: context.host.of(readers.processes),
      namespaces: context.host.of(readers.namespaces),
      binds,
      unlistedDrivers: cluster.history.unlistedDrivers,
    });
    const memos = readableMemos(context.memos);
    this.#predecessors = new Set([
      ...this.#wanted.map(({ PreviousAllocation }) => PreviousAllocation),
      ...owners.filter(isRunning).map(({ owner }) => memos.get(owner.id)?.last?.previous),
    ]);
  }

  async judge(): Promise<Verdicts> {
    const { client, region, cluster, thisNode, readers } = this.#setting;
    const csi = readers.volumes;
    const examined = await Promise.all(this.#allocations.map((onHost) => this.#judgeOwner(onHost)));
    const volumes = new Volumes(examined, {
      client,
      stagings: this.#context.host.of(csi).filter(({ step }) => step === 'unstage'),
      asked: new Set(this.#wanted.flatMap(volumesOf)),
      isClusterProven: cluster.isProven,
      hasStranger: (staging) => this.#liveness.strangersOn(staging).length > 0,
      listVolumes: () => this.#api.volumes(),
      answers: (socket) => csi.answers(socket),
    });
    const unseen = examined.filter(({ verdict }) => verdict.is === 'unknown');
    return {
      judged: [
        ...(await Promise.all(examined.map((one) => conclude(one, volumes)))).flat(),
        ...this.#owners.filter((onHost) => onHost.is === 'unused').map(judgeUnused),
        ...(await volumes.unused()),
      ],
      claims: [
        ...this.#wanted.map(claimOf),
        ...unseen.map(({ onHost }) => ({ by: onHost.owner.id, ports: [], uses: [ANYTHING] })),
      ],
      history: cluster.history,
      cluster: { id: `region ${region}`, knowsNode: thisNode !== undefined },
    };
  }

  async #judgeOwner(onHost: AllocationOnHost): Promise<ExaminedAllocation> {
    const { id } = onHost.owner;
    try {
      const listed = this.#listed.get(id);
      const examined = listed && (await this.#judgeWith(onHost, listed));
      // Safety rule 1: an allocation that is missing from the list is looked up by ID before anything is removed.
      if (examined && !this.#isLeak(examined)) return examined;
      return await this.#judgeWith(onHost, await this.#limit(() => this.#api.allocation(id)));
    } catch (error) {
      return { onHost, verdict: unknown(error), idle: [] };
    }
  }

  #isLeak({ verdict, onHost, idle }: ExaminedAllocation): boolean {
    if (verdict.is === 'unwanted') return isLeak({ ...onHost, verdict }) || onHost.leftStaged;
    return idle.length > 0 && this.#context.collect.has(IDLE_HELPER);
  }

  async #judgeWith(seen: AllocationOnHost, answer: Answer): Promise<ExaminedAllocation> {
    const { client, cluster, thisNode } = this.#setting;
    const { id } = seen.owner;
    const before = recallMemo(this.#context.memos.get(id));
    const itsNode = await this.#node(answer.record?.NodeID ?? before.last?.nodeId ?? client.nodeId);
    const { generation } = cluster.history;
    const memo = updateMemo(before, seen, { answer, itsNode, nodeId: client.nodeId, generation, wanted: this.#wanted });
    const hasSuccessor = this.#predecessors.has(id);
    const known = {
      onHost: seen,
      answer,
      memo,
      client,
      thisNode,
      itsNode,
      hasSuccessor,
      isClusterProven: cluster.isProven,
    };
    const unexamined = verdictOf(known);
    const mayLeak = this.#isLeak({ onHost: seen, verdict: unexamined, idle: [] });
    const onHost = mayLeak ? this.#liveness.examine(seen, memo) : seen;
    const facts: Facts = mayLeak ? { ...known, onHost } : known;
    const first = mayLeak ? verdictOf(facts) : unexamined;
    const local = first.is === 'unwanted' ? await this.#askClient(onHost, first.final) : undefined;
    const verdict = local ? verdictOf({ ...facts, ...local }) : first;
    const { record } = answer;
    return {
      onHost,
      verdict,
      memo,
      idle: record ? idleHelpers(record, onHost) : [],
      traits: record && traitsOf(record),
    };
  }

  /** Asks the local client, where its answer could change the verdict. */
  async #askClient(onHost: AllocationOnHost, final: boolean): Promise<Partial<Facts> | undefined> {
    const { client, thisNode, region } = this.#setting;
    // The client logs an error when asked about an allocation that it lacks, so it is not asked about a finding.
    const isAtStake = onHost.resources.some(({ kind }) => this.#context.collect.has(kind));
    if (!thisNode || !client.agent || !(isAtStake || isRunning(onHost))) return undefined;
    if (!final && (isRunning(onHost) || onHost.hasDirectory || onHost.published.length > 0)) {
      return { hasRunner: await this.#limit(() => this.#api.hasRunner(onHost.owner.id, thisNode, region)) };
    }
    if (final && onHost.resources.some((one) => one.step === 'container' && !isLive(one))) {
      return { keepsContainers: await (this.#keepsContainers ??= this.#api.keepsContainers(thisNode, region)) };
    }
    return undefined;
  }

  #node(id: string): Promise<NodeRecord | undefined> {
    const node = this.#nodes.get(id) ?? this.#api.node(id);
    this.#nodes.set(id, node);
    return node;
  }
}

/** The allocation as the planner sees it, and each of its idle helpers. */
async function conclude(examined: ExaminedAllocation, volumes: Volumes): Promise<JudgedOwner[]> {
  const { onHost, verdict, memo, idle, traits } = examined;
  const owner = { ...onHost.owner, name: memo?.last?.name, namespace: memo?.last?.namespace };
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
