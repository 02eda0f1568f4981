import type { z } from 'zod';
import { unlessUnchanged } from '../../host/unchanged.ts';
import type { BlindReason } from '../../model/reason.ts';
import { Blind } from '../../model/verdict.ts';
import { parseBody, type Reply, unexpected } from '../replies.ts';
import * as schema from './schema.ts';

/** GET, and nothing else (safety rule 10). Throws Blind when there is no reply. */
export interface Transport {
  /** The region that requests name, if they name one. */
  readonly region?: string;
  /** Its requests carry no token. */
  readonly isAnonymous?: boolean;
  /** Asks the configured address, or with `client`, that node's own agent. */
  get(path: string, signal: AbortSignal, client?: { node: schema.NodeRecord; region: string }): Promise<Reply>;
  /** A blocking query, which may stay silent for `timeoutMs`. */
  wait?(path: string, signal: AbortSignal, timeoutMs: number): Promise<Reply>;
}

/** The server's answer about one allocation: its record, or that there was none at this index. */
export type Answer =
  | { readonly record: schema.Allocation; readonly serverTimeMs: number }
  | { readonly record?: undefined; readonly index: number };

type Page<T> = { value: T; index: number; serverTimeMs: number; next?: string };
export type NamedNode = schema.NodeRecord;

export interface NodeList {
  readonly records: readonly schema.Allocation[];
  readonly index: number;
  readonly serverTimeMs: number;
}

/** No node has this ID. Its list is empty, and carries the index of all allocations. */
const NO_NODE = '00000000-0000-0000-0000-000000000000';
const NODES_LIST = "this node's allocations";
/** A follower hears from its leader several times a second. */
const MOST_LAG_MS = 30_000;
/** Nomad adds up to a sixteenth to the wait of a blocking query. */
const timeoutFor = (waitS: number): number => (waitS * (1 + 1 / 16) + 10) * 1000;

const nodesList = unlessUnchanged<readonly schema.Allocation[]>();

/** The questions of one pass. Every answer but that of a blocking query is the leader's; anything else throws Blind. */
export class NomadApi {
  readonly #transport: Transport;
  readonly #signal: AbortSignal;

  constructor(transport: Transport, signal: AbortSignal) {
    this.#transport = transport;
    this.#signal = signal;
  }

  async region(): Promise<string> {
    if (this.#transport.region) return this.#transport.region;
    return this.#parse(schema.members, await this.#get('/v1/agent/members'), 'the region', 'node:read').ServerRegion;
  }

  /** Undefined when the server knows no such node. */
  async node(id: string): Promise<NamedNode | undefined> {
    const what = `node ${id.slice(0, 8)}`;
    const reply = await this.#get(`/v1/node/${encodeURIComponent(id)}`);
    const record = isAbsent(reply, 'node') ? undefined : this.#parse(schema.node, reply, what, 'node:read');
    leaderIndex(reply, what);
    return record && same(id, record, what);
  }

  /** Silently leaves out the namespaces that the token cannot read, so absence from it proves nothing. */
  async allocationsOn(nodeId: string): Promise<NodeList> {
    const reply = await this.#get(listPath(nodeId));
    return { records: this.#records(reply), index: leaderIndex(reply, NODES_LIST), serverTimeMs: timeOf(reply) };
  }

  /** The list as any server has it, once it has changed after `index` or the wait is over. No verdict may rest on it. */
  async changedAllocationsOn(nodeId: string, index: number, waitS: number): Promise<NodeList> {
    if (!this.#transport.wait) throw new Error('this transport has no blocking queries');
    const path = `${listPath(nodeId)}?stale&index=${Math.max(1, index)}&wait=${waitS}s`;
    const reply = await this.#transport.wait(path, this.#signal, timeoutFor(waitS));
    return {
      records: this.#records(reply),
      index: indexOf(reply, NODES_LIST, MOST_LAG_MS),
      serverTimeMs: timeOf(reply),
    };
  }

  /** The smallest question that shows a leader, a token that works, and the index of the last change to any allocation. */
  async allocationsIndex(): Promise<Omit<NodeList, 'records'>> {
    const reply = await this.#get(listPath(NO_NODE));
    this.#parse(schema.allocations, reply, NODES_LIST, 'node:read');
    return { index: leaderIndex(reply, NODES_LIST), serverTimeMs: timeOf(reply) };
  }

  /** Safety rule 1: the only request whose "not found" can be trusted. */
  async allocation(id: string): Promise<Answer> {
    const what = `allocation ${id.slice(0, 8)}`;
    const reply = await this.#get(`/v1/allocation/${encodeURIComponent(id)}`);
    if (isAbsent(reply, 'alloc')) return { index: leaderIndex(reply, what) };
    // The leader returns this, with the ID, of an allocation that exists and is hidden from the token.
    const isHidden = reply.status === 500 && reply.body.includes(`Unknown allocation "${id}"`);
    const right = 'read-job in its namespace';
    if (isHidden) throw lacking(`read ${what}`, right, this.#transport);
    const record = this.#parse(schema.allocation, reply, what, right);
    leaderIndex(reply, what);
    return { record: same(id, record, what), serverTimeMs: timeOf(reply) };
  }

  /** Silently leaves out the namespaces that the token cannot read. */
  async volumes(): Promise<schema.Volume[]> {
    const reply = await this.#get('/v1/volumes?type=csi&namespace=*');
    return this.#parse(schema.volumes, reply, 'the volumes', 'csi-list-volume');
  }

  /** Whether the local client has a runner for it. It is only a veto, so a client that is down counts as no; a busy one throws. */
  async hasRunner(id: string, node: schema.NodeRecord, region: string): Promise<boolean> {
    const path = `/v1/client/allocation/${encodeURIComponent(id)}/stats`;
    const reply = await this.#transport.get(path, this.#signal, { node, region }).catch(() => undefined);
    if (reply?.status === 429) {
      const why = 'it has too many requests (status 429)';
      throw new Blind('RateLimited', `cannot ask the Nomad client about allocation ${id.slice(0, 8)}: ${why}`);
    }
    return reply?.status === 200;
  }

  /** Whether the local client is set to keep exited containers. Undefined when it does not report that. */
  async keepsContainers(node: schema.NodeRecord, region: string): Promise<boolean | undefined> {
    try {
      const reply = await this.#transport.get('/v1/agent/self', this.#signal, { node, region });
      const { Client, Plugins } = this.#parse(schema.agentSelf, reply, "the client's settings", 'agent:read').config;
      const settings = Plugins.filter(({ Name }) => /^docker$|podman/.test(Name)).flatMap(
        ({ Config }) => Config?.gc ?? [],
      );
      const values = [...settings.map(({ container }) => container), Client?.Options?.['docker.cleanup.container']];
      return values.some((value) => value === false || value === 'false');
    } catch {
      return undefined;
    }
  }

  /** What the agent at the configured address says of itself. */
  async self<T>(shape: z.ZodType<T>, what: string): Promise<T> {
    return this.#parse(shape, await this.#get('/v1/agent/self'), what, 'agent:read');
  }

  /** Any other consistent read. `next` is the token of the next page. */
  async read<T>(shape: z.ZodType<T>, path: string, what: string, right: string): Promise<Page<T>> {
    const reply = await this.#get(path);
    const value = this.#parse(shape, reply, what, right);
    const next = reply.headers['x-nomad-nexttoken']?.toString();
    return { value, index: leaderIndex(reply, what), serverTimeMs: timeOf(reply), next };
  }

  #get(path: string): Promise<Reply> {
    return this.#transport.get(path, this.#signal);
  }

  #records(reply: Reply): readonly schema.Allocation[] {
    const body = this.#body(reply, NODES_LIST, 'node:read');
    return nodesList(body, () => parseBody(schema.allocations, body, NODES_LIST));
  }

  #body(reply: Reply, what: string, right: string): string {
    if (reply.status !== 200) throw refusal(reply, `read ${what}`, right, this.#transport);
    return reply.body;
  }

  #parse<T>(shape: z.ZodType<T>, reply: Reply, what: string, right: string): T {
    return parseBody(shape, this.#body(reply, what, right), what);
  }
}

const listPath = (nodeId: string): string => `/v1/node/${encodeURIComponent(nodeId)}/allocations`;

const isAbsent = ({ status, body }: Reply, noun: string): boolean =>
  status === 404 && body.trim() === `${noun} not found`;

const timeOf = ({ headers }: Reply): number => Date.parse(String(headers.date));

function same<T extends { ID: string }>(id: string, record: T, what: string): T {
  if (record.ID !== id) throw unexpected(what, 'the reply is about a different one');
  return record;
}

/** A proxy's own 404 lacks these headers, and a lagging follower reports its lag in them. */
function indexOf({ headers }: Reply, what: string, mostLagMs: number): number {
  const index = String(headers['x-nomad-index']);
  if (!/^\d+$/.test(index)) throw unexpected(what, 'the reply has no X-Nomad-Index, so it is not from Nomad');
  const lagMs = parseInt(String(headers['x-nomad-lastcontact']));
  if (headers['x-nomad-knownleader'] !== 'true' || !(lagMs <= mostLagMs)) {
    throw new Blind('StaleReply', `cannot read ${what}: the reply is not the leader's, and may be out of date`);
  }
  return Number(index);
}

const leaderIndex = (reply: Reply, what: string): number => indexOf(reply, what, 0);

interface Sender extends Pick<Transport, 'isAnonymous'> {
  /** The command that prints the sender's policy. */
  readonly printPolicy?: string;
}

function lacking(
  deed: string,
  right: string,
  { isAnonymous, printPolicy = 'allocgc doctor --print-policy' }: Sender,
): Blind {
  const why = isAnonymous
    ? 'the server wants a token, and none is set. Set NOMAD_TOKEN or --nomad-token-file'
    : `the token lacks ${right}`;
  return new Blind('Forbidden', `cannot ${deed}: ${why}. \`${printPolicy}\` shows a policy for NOMAD_TOKEN.`);
}

export function refusal({ status, body }: Reply, deed: string, right: string, sender: Sender = {}): Blind {
  const text = body.trim().slice(0, 200);
  const blind = (reason: BlindReason, why: string): Blind => new Blind(reason, `cannot ${deed}: ${why}`);
  if (/ACL token (not found|expired)/.test(text) && !sender.isAnonymous) {
    return blind('Forbidden', 'the server does not accept NOMAD_TOKEN');
  }
  if (status === 401 || status === 403 || text.includes('Permission denied')) return lacking(deed, right, sender);
  if (/No cluster leader|Not ready to serve consistent reads/.test(text)) {
    return blind('NoLeader', 'the Nomad servers have no leader');
  }
  if (text.includes('No path to region'))
    return blind('Unreachable', 'the servers do not know this region. Check NOMAD_REGION.');
  return blind('UnexpectedReply', `status ${status}: ${text}`);
}
