import { type Clock, within } from '../model/clock.ts';
import type { Ledger } from '../model/ledger.ts';
import type { Holding } from '../model/owner.ts';
import type { Source, Survey } from '../model/source.ts';
import { type Cause, causeOf } from '../model/verdict.ts';
import type { Observed } from './observe.ts';

const JUDGE_MS = 30_000;

/** Attributes what was observed, then asks the server: a resource is always older than the answer that judges it. */
export async function survey(
  source: Source,
  host: Observed,
  ledger: Ledger,
  collect: ReadonlySet<string>,
  clock: Clock,
): Promise<Survey> {
  const entries = Object.values(ledger.owners).filter(
    ({ owner, memo }) => owner.source === source.name && memo !== undefined,
  );
  const memos = new Map(entries.map(({ owner, memo }) => [owner.id, memo]));
  const holdings = source.attribute(host, memos);
  const unreadable = source.needs.map((reader) => host.failures.get(reader)).find(Boolean);
  if (unreadable) return blindSurvey(source, holdings, unreadable);

  try {
    const { judged, claims, cluster, history } = await within(clock, JUDGE_MS, `asking ${source.name}`, (signal) =>
      source.judge(holdings, { host, signal, memos, collect, history: ledger.histories?.[source.name] }),
    );
    const known = ledger.clusters[source.name];
    if (known !== undefined && known !== cluster.id) {
      return blindSurvey(source, holdings, {
        reason: 'OtherCluster',
        message: `the answers come from ${cluster.id}, but this node belongs to ${known}. If it has really moved, start with an empty --state-dir.`,
      });
    }
    if (known === undefined && !cluster.knowsNode && cluster.hint !== undefined) {
      const message = `nothing shows that this host is, or ever was, in ${cluster.id}. Check ${cluster.hint}.`;
      return blindSurvey(source, holdings, { reason: 'UnknownNode', message });
    }
    return { source: source.name, judged, claims, history, cluster: cluster.knowsNode ? cluster.id : undefined };
  } catch (error) {
    return blindSurvey(source, holdings, causeOf(error, 'UnexpectedReply'));
  }
}

function blindSurvey(source: Source, holdings: readonly Holding[], blind: Cause): Survey {
  const judged = holdings.map((holding) => ({ ...holding, verdict: { is: 'unknown' as const, ...blind } }));
  return { source: source.name, judged, claims: [], blind };
}

/** Why a pass is blind for this source, wholly or for some of its owners. */
export function blindness({ blind, judged }: Survey): Cause | undefined {
  return blind ?? judged.find(({ verdict }) => verdict.is === 'unknown')?.verdict;
}
