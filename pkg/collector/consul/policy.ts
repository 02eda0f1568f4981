import { z } from 'zod';
import { type Check, failed, ok, warning } from '../../model/check.ts';
import { parseBody } from '../shape.ts';
import { type ConsulTransport, refusal } from './client.ts';

export const CONSUL_AGENT_POLICY = `# allocgc's agent lists the services of its node's Consul agent, and deregisters those of dead allocations.
service_prefix "" {
  policy = "write"
}
`;

export const CONSUL_CONTROLLER_POLICY = `# allocgc's controller reads the catalog, and deregisters the services of dead allocations on nodes that are gone.
service_prefix "" {
  policy = "write"
}

node_prefix "" {
  policy = "read"
}
`;

export const CONSUL = 'consul';
export const TOKEN_REMEDY =
  'Set CONSUL_HTTP_TOKEN to a token with the policy that `allocgc doctor --print-policy consul` prints.';

/** A name that only a policy for all names can reach. */
const ANY = 'allocgc-probe';
const answers = z.array(z.object({ Allow: z.boolean() })).length(1);

/**
 * Whether the token has this access to every service or node. Consul filters lists silently, so only asking shows it.
 * The request changes nothing. Without ACLs the answer is yes.
 */
export async function mayAccess(
  transport: ConsulTransport,
  Resource: 'service' | 'node',
  Access: 'read' | 'write',
  signal: AbortSignal,
): Promise<boolean> {
  const body = [{ Resource, Segment: ANY, Access }];
  const reply = await transport({ method: 'POST', path: '/v1/internal/acl/authorize', body, signal });
  if (reply.body.includes('ACL support disabled')) return true;
  if (reply.status !== 200) throw refusal(reply);
  return parseBody(answers, reply.body, "the Consul token's permissions").every(({ Allow }) => Allow);
}

export async function examineAgentToken(transport: ConsulTransport, signal: AbortSignal): Promise<Check> {
  if (await mayAccess(transport, 'service', 'write', signal)) {
    return ok(CONSUL, "the agent answers, and allocgc may list and deregister this node's services");
  }
  return (await mayAccess(transport, 'service', 'read', signal))
    ? failed(CONSUL, 'the token cannot deregister every service', TOKEN_REMEDY)
    : warning(
        CONSUL,
        'the token cannot read every service, and Consul hides the others without an error',
        TOKEN_REMEDY,
      );
}
