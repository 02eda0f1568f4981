import pLimit from 'p-limit';
import type { Observation, Reader } from '../../model/collector.ts';
import type { Container, Process } from '../../model/kinds/runtime.ts';
import { isLeak, type JudgeContext, type JudgedOwner, type Source, type Verdicts } from '../../model/source.ts';
import { Blind } from '../../model/verdict.ts';
import { requireOneCluster } from '../one-cluster.ts';
import { LOOKUPS_AT_ONCE } from '../replies.ts';
import { unknown } from '../verdicts.ts';
import { connectToSwarm, type Manager, type SwarmApi, type SwarmNode, type Task } from './api.ts';
import { CONTAINER, recallMemo, type TaskOnHost, updateMemo, verdictOf } from './verdict.ts';

const SWARM = 'swarm';
const LABEL = 'com.docker.swarm.';
const STACK_LABEL = 'com.docker.stack.namespace';
const ID = /^[0-9a-z]{25}$/;

export interface SwarmReaders {
  /** The local engine's node ID. */
  readonly member: Reader<{ readonly nodeId: string }>;
  readonly containers: Reader<Container>;
  readonly processes: Reader<Process>;
}

export function swarmSource(readers: SwarmReaders, managers: readonly Manager[]): Source<TaskOnHost> {
  return {
    name: SWARM,
    isId: (text) => ID.test(text),
    needs: Object.values(readers),
    attribute: (host) => attribute(host, readers),
    async judge(owners, context) {
      const [member] = context.host.of(readers.member);
      if (!member) throw new Blind('NoNodeId', 'the Docker engine on this host is not in a swarm');
      return judge(() => connectToSwarm(managers, context.signal), member.nodeId, owners, context);
    },
  };
}

/** A task's container has the labels, and a name that ends in the task's ID: an image can pass labels on. */
function attribute(host: Observation, readers: SwarmReaders): TaskOnHost[] {
  const self = host.of(readers.processes).find((process) => process.self);
  return host.of(readers.containers).flatMap((container) => {
    const { name, labels } = container;
    const [id = '', labelledNode = ''] = [labels[`${LABEL}task.id`], labels[`${LABEL}node.id`]];
    if (!ID.test(id) || !ID.test(labelledNode) || !name.endsWith(`.${id}`)) return [];
    return {
      owner: { source: SWARM, id, name: name.slice(0, -id.length - 1), namespace: labels[STACK_LABEL] },
      resources: [{ ...container, task: CONTAINER }],
      occupants: [],
      traits: { job: labels[`${LABEL}service.name`], labels },
      labelledNode,
      networks: container.state === 'running' ? container.networks : undefined,
      own: container.id === self?.container,
    };
  });
}

async function judge(
  connect: () => Promise<SwarmApi>,
  nodeId: string,
  owners: readonly TaskOnHost[],
  context: JudgeContext,
): Promise<Verdicts> {
  const api = await connect();
  const thisNode = await api.node(nodeId);
  const listed = new Map((thisNode ? await api.tasks(nodeId) : []).map((task) => [task.ID, task]));
  const nodes = new Map<string, Promise<SwarmNode | undefined>>([[nodeId, Promise.resolve(thisNode)]]);
  const limit = pLimit(LOOKUPS_AT_ONCE);
  let placesHere = false;

  const judgeWith = async (onHost: TaskOnHost, record: Task | undefined): Promise<JudgedOwner> => {
    const itsNodeId = record?.NodeID ?? onHost.labelledNode;
    if (!nodes.has(itsNodeId)) nodes.set(itsNodeId, api.node(itsNodeId));
    const itsNode = await nodes.get(itsNodeId);
    const facts = { onHost, record, nodeId, thisNode, itsNode, serverTimeMs: api.serverTimeMs };
    const memo = updateMemo(recallMemo(context.memos.get(onHost.owner.id)), facts);
    placesHere ||= record?.NodeID === nodeId;
    return { ...onHost, verdict: verdictOf({ ...facts, memo }), memo };
  };

  const judged = await Promise.all(
    owners.map(async (onHost): Promise<JudgedOwner> => {
      try {
        const record = listed.get(onHost.owner.id);
        const first = record && (await judgeWith(onHost, record));
        // Safety rule 1: a task that is missing from the list is looked up by ID before anything is removed.
        if (first && !isLeak(first)) return first;
        return await judgeWith(onHost, await limit(() => api.task(onHost.owner.id)));
      } catch (error) {
        return { ...onHost, verdict: unknown(error) };
      }
    }),
  );
  await requireOneCluster(context, { id: api.clusterId, hasNode: thisNode !== undefined }, async () => {
    const again = await connect();
    return { id: again.clusterId, hasNode: (await again.node(nodeId)) !== undefined };
  });
  const knowsNode = thisNode !== undefined || placesHere;
  return { judged, claims: [], cluster: { id: `swarm ${api.clusterId}`, knowsNode, hint: '--swarm-manager' } };
}
