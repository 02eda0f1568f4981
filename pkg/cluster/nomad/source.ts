import pLimit from 'p-limit';
import { z } from 'zod';
import type { Term } from '../../fleet/election.ts';
import { groupBy } from '../../model/group.ts';
import type { Registration, VolumeClaim } from '../../model/kinds/records.ts';
import { isUuid, type OwnerOnHost } from '../../model/owner.ts';
import type { BrakeFacts, JudgeContext, JudgedOwner, Source, Verdicts } from '../../model/source.ts';
import { volumeUse } from '../../model/use.ts';
import { Blind, type Verdict } from '../../model/verdict.ts';
import { memoReader } from '../../source/memos.ts';
import { type Answer, type NamedNode, NomadApi } from '../../source/nomad/api.ts';
import { compareKeys, signingKeys } from '../../source/nomad/identity.ts';
import { jobNames, traitsOf } from '../../source/nomad/record.ts';
import { LOOKUPS_AT_ONCE } from '../../source/replies.ts';
import { keep, unknown } from '../../source/verdicts.ts';
import { runningAllocations } from './allocations.ts';
import { claimCollector, type RecordCollector, type Servers, serviceCollector } from './records.ts';
import { examineControllerToken } from './token.ts';
import { type Memo, readableMemos, recallMemo, updateMemo, verdictOnClaim, verdictOnServices } from './verdict.ts';

export const NOMAD = 'nomad';
/** For this long after the servers lost state, clients may register allocations that were lost with it. */
const DOUBT_PERIOD_MS = 24 * 3600_000;
const WANTED = { reason: 'Wanted', message: 'the server wants it' } as const;

/** An allocation with its registrations; or one claim, as `<allocation>/<volume>`, so that it is approved on its own. */
interface Records extends OwnerOnHost {
  readonly resources: readonly (Registration | VolumeClaim)[];
}

const history = z.object({
  version: z.literal(1),
  index: z.number(),
  rewoundAt: z.number().optional(),
  /** The IDs of the cluster's signing keys, as last seen. */
  keys: z.array(z.string()).optional(),
});
const { recall: recallHistory } = memoReader(history, { version: 1, index: 0 });

const isClaim = (id: string): boolean => id.includes('/');
export const allocationOf = (id: string): string => id.split('/')[0] ?? '';

/** What Nomad's servers keep for allocations that are gone. With a `term`, nothing is written once that has ended. */
export function nomadRecords(access: Servers, term?: Term): Source<Records> {
  const servers: Servers = {
    ...access,
    delete(path, signal) {
      term?.check();
      return access.delete(path, term ? AbortSignal.any([signal, term.signal]) : signal);
    },
  };
  const collectors = { services: serviceCollector(servers), claims: claimCollector(servers) };
  return {
    name: NOMAD,
    needs: Object.values(collectors),
    jobNames,
    isId: (text) => isUuid(allocationOf(text)),
    attribute(host, memos) {
      const all = [...host.of(collectors.services), ...host.of(collectors.claims)];
      const held = groupBy(all, (one) =>
        isUuid(one.allocation) ? [one.kind === 'service' ? one.allocation : one.id] : [],
      );
      const known = readableMemos(memos);
      for (const [id, { suspect }] of known) if (suspect && !held.has(id)) held.set(id, []);
      return [...held].map(([id, resources]) => {
        const { name, namespace } = known.get(id) ?? {};
        const owner = { source: NOMAD, id, name, namespace: resources[0]?.namespace ?? namespace };
        return { owner, resources, occupants: [] };
      });
    },
    examine: (_, signal) => examineControllerToken(servers, signal),
    judge: (owners, context) => judge(servers, owners, context, collectors),
  };
}

async function judge(
  servers: Servers,
  owners: readonly Records[],
  { memos, signal, history: recalled }: JudgeContext,
  collectors: Record<'services' | 'claims', Pick<RecordCollector<Registration>, 'requireReadable'>>,
): Promise<Verdicts> {
  const api = new NomadApi(servers, signal);
  const [region, keys, { running, index, serverTimeMs }] = await Promise.all([
    api.region(),
    signingKeys(servers, signal),
    runningAllocations(api),
  ]);
  const before = recallHistory(recalled);
  requireSameCluster(before.keys ?? [], keys);
  const rewoundAt = index < before.index ? serverTimeMs : before.rewoundAt;
  const inDoubtPeriod = rewoundAt !== undefined && !(serverTimeMs - rewoundAt > DOUBT_PERIOD_MS);
  const limit = pLimit(LOOKUPS_AT_ONCE);
  const answers = once((id): Promise<Answer> => limit(() => api.allocation(id)));
  const nodes = once((id): Promise<NamedNode | undefined> => limit(() => api.node(id)));
  const readable = {
    services: once((namespace) => collectors.services.requireReadable(namespace, api)),
    claims: once((namespace) => collectors.claims.requireReadable(namespace, api)),
  };

  const judgeOwner = async (onHost: Records): Promise<JudgedOwner[]> => {
    const { id, namespace = '' } = onHost.owner;
    const [first] = onHost.resources;
    if (!first) return readable[isClaim(id) ? 'claims' : 'services'](namespace).then(() => []);
    const known = { ...recallMemo(memos.get(id)), namespace };
    const seenAt = known.seenAt ?? 0;
    const stub = running.get(allocationOf(id));
    if (stub) {
      const { Name: name, NodeID: node, NodeName: nodeName, ModifyIndex } = stub;
      const memo = { ...known, name, node, nodeName, seenAt: Math.max(seenAt, ModifyIndex), suspect: undefined };
      return [judgedAs(onHost, keep(WANTED), memo, { forgotten: false, node })];
    }

    // Safety rule 1: an allocation that is missing from the list is looked up by ID before anything is removed.
    const answer = await answers(allocationOf(id));
    const nodeId = answer.record?.NodeID ?? first.node ?? known.node;
    const node = nodeId === undefined ? undefined : await nodes(nodeId);
    // A registration that is newer than the last change to any allocation comes from a client that runs a lost one.
    const newest = Math.max(seenAt, ...registrationsOf(onHost).map(({ modifyIndex }) => modifyIndex));
    const placed = { ...known, node: nodeId, nodeName: node?.Name ?? known.nodeName };
    const memo = updateMemo(placed, answer, node, inDoubtPeriod ? Infinity : newest);
    const facts = { answer, memo, node };
    const verdict = first.kind === 'csi-claim' ? verdictOnClaim(facts, first) : verdictOnServices(facts);
    const suspect = verdict.is === 'unwanted' || verdict.findings.length > 0;
    const forgotten = verdict.is === 'keep' ? !answer.record : verdict.reason === 'Forgotten';
    const traits = answer.record ? traitsOf(answer.record) : { job: registrationsOf(onHost)[0]?.job };
    const judged = judgedAs(onHost, verdict, { ...memo, suspect: suspect || undefined }, { forgotten, node: node?.ID });
    return [{ ...judged, traits }];
  };

  const judged = owners.map((onHost) =>
    judgeOwner(onHost).catch((error: unknown) => [{ ...onHost, verdict: unknown(error) }]),
  );
  return {
    judged: (await Promise.all(judged)).flat(),
    claims: [],
    history: { version: 1, index, rewoundAt: inDoubtPeriod ? rewoundAt : undefined, keys },
    cluster: { id: `region ${region}`, knowsNode: true },
  };
}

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

const registrationsOf = ({ resources }: Records): Registration[] =>
  resources.filter((one): one is Registration => one.kind === 'service');

function judgedAs(onHost: Records, verdict: Verdict, memo: Memo, facts: Omit<BrakeFacts, 'mayRun'>): JudgedOwner {
  const owner = { ...onHost.owner, name: memo.name ?? registrationsOf(onHost)[0]?.job };
  const judged = { ...onHost, owner, verdict, memo };
  // The controller cannot see the node, so any allocation may be running.
  if (!isClaim(owner.id)) return { ...judged, brakeFacts: { mayRun: true, ...facts } };
  return { ...judged, resources: onHost.resources.map((claim) => onNode(claim as VolumeClaim, memo.node)) };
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
