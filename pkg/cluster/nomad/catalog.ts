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

const POLICY = 'the policy that `allocgc doctor --controller --print-policy consul` prints';
const TOKEN_REMEDY = `Set CONSUL_HTTP_TOKEN to a token with ${POLICY}.`;
/** Consul's servers keep this check for each agent. A node without it has no agent either. */
const AGENT_CHECK = 'serfHealth';
const AGENTS = `/v1/health/state/passing?consistent&filter=${encodeURIComponent(`CheckID == "${AGENT_CHECK}"`)}`;

const names = z.record(z.string(), z.unknown());
const checks = z.array(z.object({ Node: z.string(), CheckID: z.string() }));
const instances = z.array(z.object({ Node: z.string().min(1), ServiceID: z.string(), ServiceName: z.string() }));
type Instance = z.infer<typeof instances>[number];

export function catalogCollector(consul: ConsulTransport): Collector<CatalogService> {
  let last: { readonly version: string; readonly all: readonly Instance[] } | undefined;

  /** The catalog takes a request for each name, so it is read again only when it has changed. */
  async function listInstances(signal: AbortSignal): Promise<readonly Instance[]> {
    const { value, headers } = await consulGet(consul, '/v1/catalog/services?consistent', names, signal);
    const all = requireSome(Object.keys(value), 'services');
    const index = headers['x-consul-index'];
    const version = JSON.stringify([index, all]);
    if (index !== undefined && last?.version === version) return last.all;
    const lists = eachOf(all, signal, async (name) => {
      const path = `/v1/catalog/service/${encodeURIComponent(name)}?consistent`;
      return (await consulGet(consul, path, instances, signal)).value;
    });
    last = { version, all: (await Promise.all(lists)).flat() };
    return last.all;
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
    async list({ signal }) {
      const passing = (await consulGet(consul, AGENTS, checks, signal)).value;
      const agents = new Set(passing.flatMap(({ Node, CheckID }) => (CheckID === AGENT_CHECK ? [Node] : [])));
      requireSome([...agents], 'nodes');
      return (await listInstances(signal)).flatMap((one) => serviceOf(one, agents.has(one.Node)) ?? []);
    },
    remove: (batch, { signal }) =>
      eachOf(batch, signal, ({ consulNode, serviceId }) =>
        // Without a service's ID this call would delete the whole node. The ID always names an allocation.
        consulPut(consul, '/v1/catalog/deregister', { Node: consulNode, ServiceID: serviceId }, signal),
      ),
  };
}

function serviceOf({ Node, ServiceID, ServiceName }: Instance, hasAgent: boolean): CatalogService | undefined {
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
    hasAgent,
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
