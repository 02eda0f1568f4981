import pLimit from 'p-limit';
import { z } from 'zod';
import { copyWith } from '../../model/group.ts';
import type { CatalogService, Registration, VolumeClaim } from '../../model/kinds/records.ts';
import type { OwnerOnHost } from '../../model/owner.ts';
import type { BrakeFacts, JudgeContext, JudgedOwner, Verdicts } from '../../model/source.ts';
import { volumeUse } from '../../model/use.ts';
import { Blind, type Verdict } from '../../model/verdict.ts';
import { memoReader } from '../../source/memos.ts';
import { type Answer, type NamedNode, NomadApi } from '../../source/nomad/api.ts';
import { compareKeys } from '../../source/nomad/identity.ts';
import { traitsOf } from '../../source/nomad/record.ts';
import { LOOKUPS_AT_ONCE } from '../../source/replies.ts';
import { keep, keepWithFinding, unknown } from '../../source/verdicts.ts';
import { looksWanted, type Stub } from './allocations.ts';
import { type Identity, identityOf, isSameCluster } from './identity.ts';
import type { Listed, Lists } from './lists.ts';
import type { RecordCollector, Servers } from './records.ts';
import { type Memo, recallMemo, updateMemo, verdictOnClaim, verdictOnServices } from './verdict.ts';

/** For this long after the servers lost state, clients may register allocations that were lost with it. */
const DOUBT_PERIOD_MS = 24 * 3600_000;
const WANTED = { reason: 'Wanted', message: 'the server wants it' } as const;

const ON_AGENT = { reason: 'Stopping', message: 'its services are on a Consul agent that still runs' } as const;
const UNPROVEN = keepWithFinding(
  'Unproven',
  "its services are in Consul's catalog, on a node whose Consul agent is gone, and nothing shows that it was an allocation of this Nomad cluster. If that machine will not return, run `consul force-leave -prune` with its name",
);

/** An allocation with its registrations; or one claim, as `<allocation>/<volume>`, so that it is approved on its own. */
export interface Records extends OwnerOnHost {
  readonly resources: readonly (Registration | VolumeClaim | CatalogService)[];
}

const history = z.object({
  version: z.literal(1),
  index: z.number(),
  rewoundAt: z.number().optional(),
  /** The IDs of the cluster's signing keys, as last seen. */
  keys: z.array(z.string()).optional(),
});
const { recall: recallHistory } = memoReader(history, { version: 1, index: 0 });

export const isNomads = (one: Records['resources'][number]): one is Registration | VolumeClaim => !('via' in one);
const isClaim = (id: string): boolean => id.includes('/');
export const allocationOf = (id: string): string => id.split('/')[0] ?? '';

export async function judge(
  servers: Servers,
  owners: readonly Records[],
  { host, memos, signal, history: recalled }: JudgeContext,
  collectors: Record<'services' | 'claims', Pick<RecordCollector<Registration>, 'requireReadable'>> & { lists: Lists },
): Promise<Verdicts> {
  const api = new NomadApi(servers, signal);
  const [list] = host.of(collectors.lists.allocations);
  if (!list) throw new Error('the allocations have not been listed');
  const { region, keys, listed, formerly, index, serverTimeMs } = list;
  const before = recallHistory(recalled);
  requireSameCluster(before.keys ?? [], keys);
  const rewoundAt = index < before.index ? serverTimeMs : later(before.rewoundAt, list.rewoundAt);
  const inDoubtPeriod = rewoundAt !== undefined && !(serverTimeMs - rewoundAt > DOUBT_PERIOD_MS);
  const limit = pLimit(LOOKUPS_AT_ONCE);
  const stillSame = once(() => requireStill(list, servers, signal));
  const forgottenIds: string[] = [];
  const answers = once(async (id): Promise<Answer> => {
    await stillSame('');
    const answer = await limit(() => api.allocation(id));
    if (!answer.record) forgottenIds.push(id);
    return answer;
  });
  const nodes = once((id): Promise<NamedNode | undefined> => limit(() => api.node(id)));
  const readable = {
    services: once((namespace) => collectors.services.requireReadable(namespace, api)),
    claims: once((namespace) => collectors.claims.requireReadable(namespace, api)),
  };

  const judgeOwner = async (found: Records): Promise<JudgedOwner[]> => {
    const { id, namespace } = found.owner;
    if (found.resources.length === 0)
      return readable[isClaim(id) ? 'claims' : 'services'](namespace ?? '').then(() => []);
    const stub = listed.get(allocationOf(id));
    const known = knownOf(found, recallMemo(memos.get(id)), stub, formerly);
    if (stub && looksWanted(stub))
      return [judgedAs(found, keep(WANTED), seenIn(known, stub), { forgotten: false, node: stub.NodeID })];

    // A Consul agent that runs would write its services to the catalog again. They are the node agent's to remove.
    const onHost = { ...found, resources: found.resources.filter((one) => isNomads(one) || !one.hasAgent) };
    const [first] = onHost.resources;
    // Safety rule 2: a service in Consul does not name its cluster.
    const isKnown = found.resources.some(isNomads) || stub !== undefined || known.seenAt !== undefined;
    // The list may have been read while the token could not see its namespace.
    const isProven = isKnown || (first !== undefined && (await answers(id)).record !== undefined);
    if (!isProven)
      return first ? [{ ...onHost, verdict: UNPROVEN, brakeFacts: { mayRun: false, forgotten: false } }] : [];
    if (!first) {
      const memo = { ...(stub ? seenIn(known, stub) : known), suspect: undefined };
      return [judgedAs(found, keep(ON_AGENT), memo, { forgotten: !stub, node: memo.node })];
    }

    return [await lookUp(onHost, first, known)];
  };

  /** Safety rule 1: an allocation that is missing from the list is looked up by ID before anything is removed. */
  const lookUp = async (onHost: Records, first: Records['resources'][number], known: Memo): Promise<JudgedOwner> => {
    const answer = await answers(allocationOf(onHost.owner.id));
    const nodeId = answer.record?.NodeID ?? onHost.resources.find(isNomads)?.node ?? known.node;
    const node = nodeId === undefined ? undefined : await nodes(nodeId);
    // A registration that is newer than the last change to any allocation comes from a client that runs a lost one.
    const newest = Math.max(known.seenAt ?? 0, ...registrationsOf(onHost).map(({ modifyIndex }) => modifyIndex));
    const placed = { ...known, node: nodeId, nodeName: node?.Name ?? known.nodeName };
    const memo = updateMemo(placed, answer, node, inDoubtPeriod ? Infinity : newest);
    const facts = { answer, memo, node };
    const verdict = first.kind === 'csi-claim' ? verdictOnClaim(facts, first) : verdictOnServices(facts);
    const suspect = verdict.is === 'unwanted' || verdict.findings.length > 0;
    const forgotten = verdict.is === 'keep' ? !answer.record : verdict.reason === 'Forgotten';
    const traits = answer.record ? traitsOf(answer.record) : { job: registrationsOf(onHost)[0]?.job ?? memo.job };
    const judged = judgedAs(onHost, verdict, { ...memo, suspect: suspect || undefined }, { forgotten, node: node?.ID });
    return { ...judged, traits };
  };

  const judged = owners.map((onHost) =>
    judgeOwner(onHost).catch((error: unknown) => [{ ...onHost, verdict: unknown(error) }]),
  );
  const all = (await Promise.all(judged)).flat();
  collectors.lists.noteForgotten(forgottenIds);
  return {
    judged: all,
    claims: [],
    history: { version: 1, index, rewoundAt: inDoubtPeriod ? rewoundAt : undefined, keys },
    cluster: { id: `region ${region}`, knowsNode: true },
  };
}

const later = (a?: number, b?: number): number | undefined =>
  a === undefined || b === undefined ? (a ?? b) : Math.max(a, b);

/** Safety rule 11. A cluster that has shown signing keys always has some. */
function requireSameCluster(known: readonly string[], keys: readonly string[]): void {
  if (known.length === 0 || compareKeys(known, keys) === 'same') return;
  const seen =
    keys.length > 0 ? 'have none of the signing keys' : 'show no signing keys at /.well-known/jwks.json, unlike those';
  throw new Blind(
    'OtherCluster',
    `the Nomad servers ${seen} of the cluster in the controller's ledger. Check NOMAD_ADDR. If the cluster was really replaced, start with an empty --state-dir. In Kubernetes, stop the controller and delete its NodeReport and leaks.`,
  );
}

/** The lists may have taken many seconds, and a lookup must come from the same cluster. */
async function requireStill(listedFrom: Identity, servers: Servers, signal: AbortSignal): Promise<void> {
  if (isSameCluster(listedFrom, await identityOf(servers, signal))) return;
  throw new Blind('OtherCluster', 'the answers of one pass came from two Nomad clusters. Check NOMAD_ADDR.');
}

/** An owner whose records were first read after it had left the list gets the memo that an earlier pass would have made. */
function knownOf({ owner }: Records, memo: Memo, stub: Stub | undefined, formerly: Listed['formerly']): Memo {
  const former = !stub && memo.seenAt === undefined ? formerly(allocationOf(owner.id)) : undefined;
  const [known, namespace] = [former ? seenIn(memo, former) : memo, owner.namespace ?? stub?.Namespace];
  return known.namespace === namespace ? known : copyWith(known, { namespace });
}

function seenIn(known: Memo, stub: Stub): Memo {
  const { Name: name, JobID: job, NodeID: node, NodeName: nodeName, ModifyIndex } = stub;
  const seenAt = Math.max(known.seenAt ?? 0, ModifyIndex);
  const isSame = known.seenAt === seenAt && known.name === name && known.job === job && known.node === node;
  // Nearly every memo stays as it is, and one that is not copied need not be checked again.
  if (isSame && known.nodeName === nodeName && known.suspect === undefined) return known;
  return copyWith(known, { name, job, node, nodeName, seenAt, suspect: undefined });
}

const registrationsOf = ({ resources }: Records): Registration[] =>
  resources.filter(isNomads).filter((one) => one.kind === 'service');

function judgedAs(onHost: Records, verdict: Verdict, memo: Memo, facts: Omit<BrakeFacts, 'mayRun'>): JudgedOwner {
  const { resources, occupants } = onHost;
  const owner = { ...onHost.owner, namespace: memo.namespace, name: memo.name ?? registrationsOf(onHost)[0]?.job };
  // The controller cannot see the node, so any allocation may be running.
  if (!isClaim(owner.id)) return { owner, resources, occupants, verdict, memo, brakeFacts: { mayRun: true, ...facts } };
  return {
    owner,
    resources: resources.map((claim) => onNode(claim as VolumeClaim, memo.node)),
    occupants,
    verdict,
    memo,
  };
}

/** Safety rule 3: a detach takes the volume from the whole node, so any other claim from there is a veto. */
function onNode(claim: VolumeClaim, node: string | undefined): VolumeClaim {
  const uses = [volumeUse(`${claim.namespace}/${claim.volume} on node ${node ?? 'unknown'}`)];
  return { ...claim, node, uses, vetoedBy: uses };
}

/** Makes each request only once for one observation. */
function once<T>(ask: (key: string) => Promise<T>): (key: string) => Promise<T> {
  const asked = new Map<string, Promise<T>>();
  return (key) => {
    const answer = asked.get(key) ?? ask(key);
    asked.set(key, answer);
    return answer;
  };
}
