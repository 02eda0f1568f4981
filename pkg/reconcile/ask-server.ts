import { type Clock, within } from '../model/clock.ts';
import type { Observation } from '../model/collector.ts';
import type { Ledger } from '../model/ledger.ts';
import type { Blindness } from '../model/reason.ts';
import {
  blindingFailure,
  isLeak,
  type JudgeContext,
  nodeIdOf,
  type ServerAnswer,
  type Source,
  unseenIn,
  type Verdicts,
} from '../model/source.ts';
import { causeOf } from '../model/verdict.ts';

const JUDGE_MS = 30_000;

export function memosOf(source: Source, { owners }: Ledger): JudgeContext['memos'] {
  const entries = Object.values(owners).filter(({ owner, memo }) => owner.source === source.name && memo !== undefined);
  return new Map(entries.map(({ owner, memo }) => [owner.id, memo]));
}

/**
 * Attributes what was observed, then asks the server: a resource is always older than the answer that judges it.
 * `mayAdopt` says that the caller stores the cluster of the answer in the ledger.
 */
export async function askServer(
  source: Source,
  host: Observation,
  ledger: Ledger,
  collect: ReadonlySet<string>,
  clock: Clock,
  { mayUseCache = false, mayAdopt = false } = {},
): Promise<ServerAnswer> {
  const memos = memosOf(source, ledger);
  const owners = source.attribute(host, memos);
  const nodeId = nodeIdOf(source, host);
  const blindAnswer = (blind: Blindness): ServerAnswer => {
    const judged = owners.map((onHost) => ({ ...onHost, verdict: { is: 'unknown' as const, ...blind } }));
    return { source: source.name, nodeId, judged, claims: [], blind };
  };
  const unreadable = blindingFailure(source, host);
  if (unreadable) return blindAnswer(unreadable);

  const judge = async (context: JudgeContext): Promise<Verdicts> => {
    const first = await source.judge(owners, { ...context, mayUseCache });
    return first.isCached && !hasSameLeaks(first, ledger, source.name) ? source.judge(owners, context) : first;
  };

  const known = ledger.clusters[source.name];
  try {
    const { judged, claims, cluster, history } = await within(clock, JUDGE_MS, `asking ${source.name}`, (signal) =>
      judge({
        host,
        signal,
        memos,
        collect,
        history: ledger.histories?.[source.name],
        isClusterNew: mayAdopt && known === undefined,
      }),
    );
    if (known !== undefined && known !== cluster.id) {
      return blindAnswer({
        reason: 'OtherCluster',
        message: `the answers come from ${cluster.id}, but this node belongs to ${known}. If it has really moved, start with an empty --state-dir.`,
      });
    }
    if (known === undefined && !cluster.knowsNode && cluster.hint !== undefined) {
      const message = `there is no evidence that this host is or was in ${cluster.id}. Check ${cluster.hint}.`;
      return blindAnswer({ reason: 'UnknownNode', message });
    }
    return {
      source: source.name,
      nodeId,
      jobNames: source.jobNames,
      judged,
      claims,
      history,
      unseen: unseenIn(source, host, collect),
      cluster: cluster.knowsNode ? cluster.id : undefined,
    };
  } catch (error) {
    return blindAnswer(causeOf(error, 'UnexpectedReply'));
  }
}

/** Safety rule 1: an answer from a cache may only repeat the ledger. It neither begins a wait, nor ends one with its holds. */
function hasSameLeaks({ judged }: Verdicts, { owners }: Ledger, source: string): boolean {
  const waiting = Object.values(owners).filter(({ owner, wait }) => owner.source === source && wait);
  const reasons = new Map(waiting.map(({ owner, statuses }) => [owner.id, statuses[0]?.reason]));
  const leaks = judged.filter(isLeak);
  return leaks.length === reasons.size && leaks.every(({ owner, verdict }) => reasons.get(owner.id) === verdict.reason);
}
