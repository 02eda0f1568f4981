// The collector of what Consul's catalog keeps for an allocation.
import { z } from 'zod';
import { eachOf } from '../../collector/batch.ts';
import { consulGet, consulPut, type ConsulTransport } from '../../collector/consul/client.ts';
import { allocationOfService } from '../../collector/consul/ids.ts';
import { CONSUL, mayAccess } from '../../collector/consul/policy.ts';
import { type Check, failed, ok } from '../../model/check.ts';
import type { Collector } from '../../model/collector.ts';
import type { CatalogService } from '../../model/kinds/records.ts';
import { Blind } from '../../model/verdict.ts';
import type { Names } from './kept-records.ts';
import type { Lists } from './lists.ts';

const POLICY = 'the policy that `allocgc doctor --controller --print-policy consul` prints';
const TOKEN_REMEDY = `Set CONSUL_HTTP_TOKEN to a token with ${POLICY}.`;
/** Consul's servers keep this check for each agent. A node without it has no agent either. */
const AGENT_CHECK = 'serfHealth';
const AGENTS = `/v1/health/state/passing?consistent&filter=${encodeURIComponent(`CheckID == "${AGENT_CHECK}"`)}`;

const names = z.record(z.string(), z.unknown());
const checks = z.array(z.object({ Node: z.string(), CheckID: z.string() }));
const instances = z.array(z.object({ Node: z.string().min(1), ServiceID: z.string(), ServiceName: z.string() }));
type Instance = z.infer<typeof instances>[number];

export function catalogCollector(consul: ConsulTransport, lists: Lists): Collector<CatalogService> {
  async function listNames(signal: AbortSignal): Promise<Names<CatalogService>> {
    const { value, headers } = await consulGet(consul, '/v1/catalog/services?consistent', names, signal);
    const readerOf = (name: string) => async (): Promise<CatalogService[]> => {
      const path = `/v1/catalog/service/${encodeURIComponent(name)}?consistent`;
      return (await consulGet(consul, path, instances, signal)).value.flatMap((one) => serviceOf(one) ?? []);
    };
    const index = Number(headers['x-consul-index']);
    return {
      index: Number.isInteger(index) ? index : undefined,
      readers: new Map(requireSome(Object.keys(value), 'services').map((name) => [name, readerOf(name)])),
    };
  }

  return {
    name: "Consul's catalog",
    kinds: ['service'],
    via: 'consul-catalog',
    optional: {
      name: CONSUL,
      remedy: `Check CONSUL_HTTP_ADDR and the CONSUL_* variables for TLS. ${TOKEN_REMEDY}`,
      examine: async (signal) => [await examineToken(consul, signal)],
    },
    async list(context) {
      const { signal } = context;
      const services = await lists.records('catalog', context, () => listNames(signal));
      // The list of agents is long, and decides nothing for an allocation that is wanted.
      if (await lists.allLookWanted(services, context)) return services;
      const passing = (await consulGet(consul, AGENTS, checks, signal)).value;
      const agents = new Set(passing.flatMap(({ Node, CheckID }) => (CheckID === AGENT_CHECK ? [Node] : [])));
      requireSome([...agents], 'nodes');
      return services.map((one) => (agents.has(one.consulNode) ? one : { ...one, hasAgent: false }));
    },
    remove: (batch, removal) =>
      eachOf(batch, removal.signal, (service) => {
        lists.requireCounted(service, removal);
        // Without a service's ID this call would delete the whole node. The ID always names an allocation.
        const body = { Node: service.consulNode, ServiceID: service.serviceId };
        return consulPut(consul, '/v1/catalog/deregister', body, removal.signal);
      }),
  };
}

/** Its node's agent counts as alive until the list of agents shows otherwise. */
function serviceOf({ Node, ServiceID, ServiceName }: Instance): CatalogService | undefined {
  const allocation = allocationOfService(ServiceID);
  if (!allocation) return undefined;
  return {
    kind: 'service',
    step: 'deregister',
    via: 'consul-catalog',
    id: `consul-catalog/${Node}/${ServiceID}`,
    detail: `${ServiceName} in Consul's catalog, on node ${Node}`,
    allocation,
    serviceId: ServiceID,
    consulNode: Node,
    hasAgent: true,
  };
}

/** Safety rule 4. Consul's own servers are in both lists, so an empty one has been filtered. */
function requireSome(all: readonly string[], what: string): readonly string[] {
  if (all.length > 0) return all;
  throw new Blind('Forbidden', `Consul has ACLs, and hides its ${what} from allocgc. ${TOKEN_REMEDY}`);
}

async function examineToken(consul: ConsulTransport, signal: AbortSignal): Promise<Check> {
  if (!(await mayAccess(consul, 'node', 'read', signal)))
    return failed(CONSUL, 'the token cannot read every node', TOKEN_REMEDY);
  if (!(await mayAccess(consul, 'service', 'write', signal)))
    return failed(CONSUL, 'the token cannot deregister every service', TOKEN_REMEDY);
  return ok(CONSUL, 'allocgc may read the catalog, and deregister services from it');
}
