import { z } from 'zod';
import { type Clock, within } from '../../model/clock.ts';
import type { Collector, ReadContext } from '../../model/collector.ts';
import { type AgentService, ON_AGENT } from '../../model/kinds/consul.ts';
import { Blind } from '../../model/verdict.ts';
import { eachOf } from '../batch.ts';
import { consulGet, type ConsulTransport, refusal } from './client.ts';
import { allocationOfService, parentOfSidecar } from './ids.ts';
import { CONSUL, examineAgentToken, mayAccess } from './policy.ts';

/** Every observation waits for the list, which the agent answers from memory. Other readers use up some of this time. */
const LIST_MS = 5000;
/** An agent that hangs is not asked again for this long, or each stage of a teardown would wait for it. */
const REST_MS = 30_000;

const REMEDY =
  'Start the Consul agent, or set CONSUL_HTTP_ADDR, the CONSUL_* variables for TLS, and a CONSUL_HTTP_TOKEN with the policy from `allocgc doctor --print-policy consul`. To do without Consul, leave `service` out of --collect.';

const services = z.record(
  z.string(),
  z.object({ ID: z.string(), Service: z.string(), Namespace: z.string().optional() }),
);

/** The services that Nomad clients have registered with this node's Consul agent. */
export function consulCollector(
  transport: ConsulTransport,
  isPresent: (context: ReadContext) => boolean,
  clock: Clock,
): Collector<AgentService> {
  let wasPresent = false;
  let hang: { readonly error: Blind; readonly at: number } | undefined;
  return {
    name: "Consul's services",
    kinds: ['service'],
    via: 'consul-agent',
    optional: {
      name: CONSUL,
      remedy: REMEDY,
      examine: async (signal) => (wasPresent ? [await examineAgentToken(transport, signal)] : []),
    },
    async list(context) {
      wasPresent = isPresent(context);
      if (!wasPresent) return [];
      if (hang && clock.monotonic() - hang.at < REST_MS) throw hang.error;
      try {
        return await within(clock, LIST_MS, 'asking the Consul agent', (signal) => listServices(transport, signal));
      } catch (error) {
        if (error instanceof Blind && error.reason === 'Timeout') hang = { error, at: clock.monotonic() };
        throw error;
      }
    },
    remove(batch, { signal }) {
      type Before = (one: AgentService) => Promise<unknown> | undefined;
      const start = (some: readonly AgentService[], before?: Before): Promise<void>[] =>
        eachOf(some, signal, async (one) => {
          await before?.(one);
          await deregister(transport, one, signal);
        });
      // Nomad never removes a sidecar whose parent has gone, so sidecars go first. One that fails keeps no parent.
      const sidecars = batch.filter(({ serviceId }) => parentOfSidecar(serviceId) !== undefined);
      const others = batch.filter(({ serviceId }) => parentOfSidecar(serviceId) === undefined);
      const first = start(sidecars);
      const byParent = new Map(sidecars.map(({ serviceId }, i) => [parentOfSidecar(serviceId), first[i]]));
      const all = [...first, ...start(others, ({ serviceId }) => byParent.get(serviceId)?.catch(() => undefined))];
      const outcomes = new Map([...sidecars, ...others].map((one, i) => [one, all[i]]));
      return batch.map(async (one) => outcomes.get(one));
    },
  };
}

async function listServices(transport: ConsulTransport, signal: AbortSignal): Promise<AgentService[]> {
  const all = Object.values((await consulGet(transport, '/v1/agent/services', services, signal)).value);
  // Safety rule 4: a token that may read nothing gets an empty list, and no error.
  if (all.length === 0 && !(await mayAccess(transport, 'service', 'read', signal))) {
    const remedy = 'Give CONSUL_HTTP_TOKEN the policy from `allocgc doctor --print-policy consul`.';
    throw new Blind('Forbidden', `Consul has ACLs, and hides its services from allocgc. ${remedy}`);
  }
  return all.flatMap(({ ID, Service, Namespace }) => {
    const allocation = allocationOfService(ID);
    if (!allocation) return [];
    return {
      kind: 'service',
      step: 'deregister',
      via: 'consul-agent',
      id: ON_AGENT + (Namespace ? `${Namespace}/${ID}` : ID),
      detail: `${Service} in Consul`,
      allocation,
      serviceId: ID,
      consulNamespace: Namespace || undefined,
    };
  });
}

async function deregister(transport: ConsulTransport, service: AgentService, signal: AbortSignal): Promise<void> {
  const { serviceId, consulNamespace } = service;
  const query = consulNamespace ? `?ns=${encodeURIComponent(consulNamespace)}` : '';
  const path = `/v1/agent/service/deregister/${encodeURIComponent(serviceId)}${query}`;
  signal.throwIfAborted();
  const reply = await transport({ method: 'PUT', path, signal });
  // For a service that has gone meanwhile, older releases answer 500 and later ones 404.
  if (reply.status !== 200 && !reply.body.includes('Unknown service')) throw refusal(reply);
}
