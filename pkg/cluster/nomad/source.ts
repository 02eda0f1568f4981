import type { ConsulTransport } from '../../collector/consul/client.ts';
import type { Term } from '../../fleet/election.ts';
import { groupBy } from '../../model/group.ts';
import { isUuid } from '../../model/owner.ts';
import type { Source } from '../../model/source.ts';
import { jobNames } from '../../source/nomad/record.ts';
import { catalogCollector } from './catalog.ts';
import { IndexWatch } from './identity.ts';
import { allocationOf, isNomads, judge, type Records } from './judge.ts';
import { Lists } from './lists.ts';
import { claimCollector, type Servers, serviceCollector } from './records.ts';
import { SIZES, type Sizes } from './sizes.ts';
import { examineControllerToken } from './token.ts';
import { readableMemos } from './verdict.ts';

export const NOMAD = 'nomad';

interface Options {
  /** Nothing is written once it has ended. */
  readonly term?: Term;
  readonly consul?: ConsulTransport;
  readonly sizes?: Sizes;
  readonly indexWatch?: IndexWatch;
}

/** What Nomad's servers and Consul's catalog keep for allocations that are gone. */
export function nomadRecords(
  access: Servers,
  { term, consul, sizes = SIZES, indexWatch = new IndexWatch() }: Options,
): Source<Records> {
  const inTerm = (signal: AbortSignal): AbortSignal => {
    term?.check();
    return term ? AbortSignal.any([signal, term.signal]) : signal;
  };
  const servers: Servers = { ...access, delete: (path, signal) => access.delete(path, inTerm(signal)) };
  const lists = new Lists(servers, sizes, indexWatch);
  const catalog =
    consul &&
    catalogCollector(
      (sent) => consul(sent.method === 'PUT' ? { ...sent, signal: inTerm(sent.signal) } : { ...sent, gzip: true }),
      lists,
    );
  const collectors = { services: serviceCollector(servers, lists), claims: claimCollector(servers, lists) };
  return {
    name: NOMAD,
    needs: [...Object.values(collectors), lists.allocations, ...(catalog ? [catalog] : [])],
    jobNames,
    isId: (text) => isUuid(allocationOf(text)),
    attribute(host, memos) {
      const all = [
        ...host.of(collectors.services),
        ...host.of(collectors.claims),
        ...(catalog ? host.of(catalog) : []),
      ];
      const held = groupBy(all, (one) =>
        isUuid(one.allocation) ? [one.kind === 'service' ? one.allocation : one.id] : [],
      );
      const known = readableMemos(memos);
      for (const [id, { suspect }] of known) if (suspect && !held.has(id)) held.set(id, []);
      return [...held].map(([id, resources]) => {
        const { name, namespace } = known.get(id) ?? {};
        const owner = { source: NOMAD, id, name, namespace: resources.find(isNomads)?.namespace ?? namespace };
        return { owner, resources, occupants: [] };
      });
    },
    examine: (_, signal) => examineControllerToken(servers, signal),
    judge: (owners, context) => judge(servers, owners, context, { ...collectors, lists }),
  };
}
