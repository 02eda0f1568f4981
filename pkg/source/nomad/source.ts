import pLimit from 'p-limit';
import { isRunning } from '../../model/owner.ts';
import { NEXT_ADDRESS } from '../../model/resource.ts';
import type { Claim, Inquiry, Judged, Judgement, Source } from '../../model/source.ts';
import { Blind, causeOf, type Keep, type Unwanted } from '../../model/verdict.ts';
import { UNUSED } from '../network.ts';
import { type Answer, NomadApi, type Transport } from './api.ts';
import { type AllocationHolding, attribute, NOMAD, type NomadHolding, type NomadReaders } from './attribute.ts';
import type { Client } from './client.ts';
import { recallMemo, updateMemo } from './memo.ts';
import { isWanted, networkMode, portsOf } from './record.ts';
import type { Allocation, NodeRecord } from './schema.ts';
import { type Facts, verdictOf } from './verdict.ts';

const LOOKUPS_AT_ONCE = 8;

/** @param ownId the allocation that allocgc itself runs in, if it does */
export function nomadSource(readers: NomadReaders, transport: Transport, ownId?: string): Source<NomadHolding> {
  return {
    name: NOMAD,
    needs: Object.values(readers),
    attribute: (host) => attribute(host, readers, ownId),
    async judge(holdings, inquiry) {
      const [client] = inquiry.host.of(readers.client);
      if (!client) throw new Blind('NoNodeId', 'the Nomad client has no node ID');
      const api = new NomadApi(transport, inquiry.signal);
      const [region, thisNode, listed] = await Promise.all([
        api.region(),
        api.node(client.nodeId),
        api.allocationsOn(client.nodeId),
      ]);
      return new Hearing(api, inquiry, { client, region, thisNode, listed }).judge(holdings);
    },
  };
}

interface Setting {
  readonly client: Client;
  readonly region: string;
  readonly thisNode: NodeRecord | undefined;
  readonly listed: readonly Extract<Answer, { record: Allocation }>[];
}

/** The questions of one look. A wanted allocation costs none of its own: the node's list is enough to keep it. */
class Hearing {
  readonly #api: NomadApi;
  readonly #inquiry: Inquiry;
  readonly #setting: Setting;
  readonly #neighbours: readonly Allocation[];
  readonly #listed: ReadonlyMap<string, Answer>;
  readonly #nodes = new Map<string, Promise<NodeRecord | undefined>>();
  readonly #limit = pLimit(LOOKUPS_AT_ONCE);
  #keepsContainers: Promise<boolean | undefined> | undefined;

  constructor(api: NomadApi, inquiry: Inquiry, setting: Setting) {
    this.#api = api;
    this.#inquiry = inquiry;
    this.#setting = setting;
    this.#neighbours = setting.listed.map(({ record }) => record);
    this.#listed = new Map(setting.listed.map((answer) => [answer.record.ID, answer]));
    this.#nodes.set(setting.client.nodeId, Promise.resolve(setting.thisNode));
  }

  async judge(holdings: readonly NomadHolding[]): Promise<Judgement> {
    const judged = await Promise.all(
      holdings.map(async (holding): Promise<Judged> => {
        if (holding.is === 'unused') return { ...holding, verdict: UNUSED };
        try {
          return await this.#judgeOne(holding);
        } catch (error) {
          return { ...holding, verdict: { is: 'unknown', ...causeOf(error, 'UnexpectedReply') } };
        }
      }),
    );
    const { region, thisNode } = this.#setting;
    return {
      judged,
      claims: this.#neighbours.filter(isWanted).map(claimOf),
      cluster: { id: `region ${region}`, knowsNode: thisNode !== undefined },
    };
  }

  async #judgeOne(holding: AllocationHolding): Promise<Judged> {
    const { id } = holding.owner;
    const listed = this.#listed.get(id);
    let ruling = listed && (await this.#rule(holding, listed));
    // Safety rule 1: the list may acquit, but only the allocation's own lookup condemns.
    if (!ruling || condemns(ruling.verdict, holding)) {
      ruling = await this.#rule(holding, await this.#limit(() => this.#api.allocation(id)));
    }
    const { verdict, facts } = ruling;
    const { last } = facts.memo;
    const ports = last?.hostPorts ?? [];
    return {
      owner: { ...holding.owner, name: last?.name, namespace: last?.namespace },
      // With host networking, what runs holds the allocation's ports through sockets of its own.
      resources: holding.resources.map((one) => (one.live && !one.ports?.length ? { ...one, ports } : one)),
      occupants: holding.occupants,
      verdict,
      memo: facts.memo,
    };
  }

  /** Gives the verdict, after asking the local client where its answer could change it. */
  async #rule(holding: AllocationHolding, answer: Answer): Promise<{ facts: Facts; verdict: Keep | Unwanted }> {
    const { client, thisNode, region } = this.#setting;
    const before = recallMemo(this.#inquiry.recall(holding.owner));
    const itsNode = await this.#node(answer.record?.NodeID ?? before.last?.nodeId ?? client.nodeId);
    const memo = updateMemo(before, holding, { answer, itsNode, nodeId: client.nodeId, neighbours: this.#neighbours });
    let facts: Facts = { holding, answer, memo, client, thisNode, itsNode };
    const verdict = verdictOf(facts);
    if (verdict.is === 'keep' || !thisNode || !client.agent) return { facts, verdict };

    const { id } = holding.owner;
    if (!verdict.final && (isRunning(holding) || client.directories.has(id))) {
      facts = { ...facts, hasRunner: await this.#limit(() => this.#api.hasRunner(id, thisNode, region)) };
    } else if (verdict.final && holding.resources.some(({ step, live }) => step === 'container' && !live)) {
      facts = {
        ...facts,
        keepsContainers: await (this.#keepsContainers ??= this.#api.keepsContainers(thisNode, region)),
      };
    } else return { facts, verdict };
    return { facts, verdict: verdictOf(facts) };
  }

  #node(id: string): Promise<NodeRecord | undefined> {
    const node = this.#nodes.get(id) ?? this.#api.node(id);
    this.#nodes.set(id, node);
    return node;
  }
}

const condemns = (verdict: Keep | Unwanted, { resources }: AllocationHolding): boolean =>
  verdict.is === 'unwanted' && verdict.spare.length < resources.length;

function claimOf(record: Allocation): Claim {
  // A network of the operator's own may keep its leases, and their lock, where allocgc does not look.
  const aboutToJoin =
    networkMode(record).startsWith('cni/') && record.ClientStatus === 'pending' && !record.NetworkStatus;
  return { by: record.ID, ports: portsOf(record), uses: aboutToJoin ? [NEXT_ADDRESS] : [] };
}
