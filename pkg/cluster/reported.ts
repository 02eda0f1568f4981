import type { Reader } from '../model/collector.ts';
import type { OwnerOnHost } from '../model/owner.ts';
import type { Finding } from '../model/reason.ts';
import type { Source } from '../model/source.ts';
import { keepWithFinding } from '../source/verdicts.ts';

export type Found = OwnerOnHost & { readonly finding: Finding };

interface Findings {
  readonly cluster: string;
  readonly found: readonly Found[];
}

/** A source of records that are reported and never removed. It has no collector, so nothing can remove them. */
export function reportingSource(name: string, what: string, find: (signal: AbortSignal) => Promise<Findings>): Source {
  const reader: Reader<Findings> = { name: what, list: async ({ signal }) => [await find(signal)] };
  return {
    name,
    needs: [reader],
    isId: () => false,
    attribute: (host) => host.of(reader).flatMap(({ found }) => found),
    judge(_, { host }) {
      const [{ cluster, found } = { cluster: '', found: [] }] = host.of(reader);
      const judged = found.map(({ finding, ...rest }) => ({
        ...rest,
        verdict: keepWithFinding(finding.reason, finding.message),
      }));
      return Promise.resolve({ judged, claims: [], cluster: { id: cluster, knowsNode: true } });
    },
  };
}
