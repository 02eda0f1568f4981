import { z } from 'zod';
import { complaintOf, type DockerCall } from '../../collector/docker/client.ts';
import type { Exchange } from '../../collector/exchange.ts';
import { conform } from '../../collector/shape.ts';
import { Blind, messageOf } from '../../model/verdict.ts';
import { unexpected } from '../replies.ts';

const attachment = z.object({
  Network: z.object({ Spec: z.object({ Name: z.string() }) }),
  Addresses: z.array(z.string()).nullish(),
});

const task = z.object({
  ID: z.string(),
  NodeID: z.string().optional(),
  ServiceID: z.string().optional(),
  NetworksAttachments: z.array(attachment).nullish(),
  /** Of the last change to its record, also to its desired state. */
  UpdatedAt: z.string().optional(),
  DesiredState: z.string(),
  Status: z.object({ State: z.string() }),
  Spec: z.object({ ContainerSpec: z.object({ StopGracePeriod: z.number().nullish() }).nullish() }),
});

const node = z.object({
  ID: z.string(),
  Version: z.object({ Index: z.number() }),
  Status: z.object({ State: z.string() }),
});

const [taskList, nodeList] = [z.array(task), z.array(node)];
const withId = z.object({ ID: z.string().min(1) });

const DEFAULT_STOP_MS = 10_000;

/** Its stop grace period, or without a record, Docker's default. */
export const stopMsOf = (record?: Task): number =>
  (record?.Spec.ContainerSpec?.StopGracePeriod ?? DEFAULT_STOP_MS * 1e6) / 1e6;

export type Task = z.infer<typeof task>;
export type SwarmNode = z.infer<typeof node>;

type Reply = Exchange<unknown>;
/** Only for calls that read (safety rule 10). Throws Blind when there is no reply. */
export type Manager = (call: DockerCall, signal: AbortSignal) => Promise<Reply>;

/** The requests of one pass, which all go to one manager. A manager forwards them to the leader, or fails. */
export interface SwarmApi {
  readonly clusterId: string;
  /** By the manager's own clock. NaN when it does not give its time. */
  readonly serverTimeMs: number;
  /** Undefined when the managers know no such node. */
  node(id: string): Promise<SwarmNode | undefined>;
  /** Safety rule 1: only this lookup can show that a task does not exist. */
  task(id: string): Promise<Task | undefined>;
  /** Those of one node, which fails if it has been removed; or else all. */
  tasks(nodeId?: string): Promise<Task[]>;
  nodes(): Promise<SwarmNode[]>;
}

/** Takes the first manager that answers for its cluster. */
export async function connectToSwarm(managers: readonly Manager[], signal: AbortSignal): Promise<SwarmApi> {
  const errors: unknown[] = [];
  for (const manager of managers) {
    try {
      return await apiOf((call) => manager(call, signal));
    } catch (error) {
      errors.push(error);
    }
  }
  const telling = errors.filter((error) => error instanceof Blind).find(({ reason }) => reason !== 'Unreachable');
  throw new Blind(telling?.reason ?? 'Unreachable', errors.map(messageOf).join('; '));
}

async function apiOf(get: (call: DockerCall) => Promise<Reply>): Promise<SwarmApi> {
  async function find<T extends { ID: string }>(shape: z.ZodType<T>, kind: string, id: string): Promise<T | undefined> {
    const what = `${kind} ${id}`;
    const method = kind === 'node' ? 'getNode' : 'getTask';
    const reply = await get((docker) => docker[method](encodeURIComponent(id)).inspect());
    if (reply.status === 404 && complaintOf(reply) === `${what} not found`) return undefined;
    const record = parse(shape, reply, what);
    // Docker also matches names and prefixes.
    if (record.ID !== id) throw unexpected(what, `the reply is about another ${kind}`);
    return record;
  }
  const swarm = await get((docker) => docker.swarmInspect());
  return {
    clusterId: parse(withId, swarm, 'the swarm').ID,
    serverTimeMs: Date.parse(String(swarm.headers.date)),
    node: (id) => find(node, 'node', id),
    task: (id) => find(task, 'task', id),
    async tasks(nodeId) {
      const options = nodeId === undefined ? {} : { filters: { node: { [nodeId]: true } } };
      return parse(taskList, await get((docker) => docker.listTasks(options)), 'the tasks');
    },
    nodes: async () => parse(nodeList, await get((docker) => docker.listNodes()), 'the nodes'),
  };
}

function parse<T>(shape: z.ZodType<T>, reply: Reply, what: string): T {
  if (Buffer.isBuffer(reply.value)) throw unexpected(what, 'the reply is not JSON');
  if (reply.status === 200) return conform(shape, reply.value, `cannot read ${what}: `);
  const complaint = complaintOf(reply);
  if (/not a swarm manager/.test(complaint)) {
    throw new Blind('NotManager', `cannot read ${what}: the engine is not a manager. Name one with --swarm-manager.`);
  }
  if (/does not have a leader|no elected cluster leader|DeadlineExceeded/.test(complaint)) {
    throw new Blind('NoLeader', `cannot read ${what}: the Swarm managers have no leader`);
  }
  throw unexpected(what, `status ${reply.status}: ${complaint}`);
}
