import { type Check, ok, warning } from '../../model/check.ts';
import type { Transport } from './api.ts';

export const AGENT_POLICY = `# allocgc's agent only reads. Without CSI volumes, read-job will do.
node {
  policy = "read"
}

namespace "*" {
  capabilities = ["read-job", "csi-list-volume"]
}
`;

export const CONTROLLER_POLICY = `# allocgc's controller deletes service registrations, which takes submit-job. The rest is for CSI claims.
node {
  policy = "read"
}

plugin {
  policy = "read"
}

namespace "*" {
  capabilities = ["read-job", "submit-job", "csi-list-volume", "csi-read-volume", "csi-mount-volume"]
}
`;

const NAME = 'nomad token';
const REMEDY = 'Use a token with the policy that `allocgc doctor --print-policy` prints.';
/** A namespace that only a policy for all of them can reach. */
const ANY = 'namespace=allocgc-probe';

/** Nomad filters lists silently, so a missing permission shows only when an allocation needs it. This checks first. */
export async function examineToken(transport: Transport, signal: AbortSignal): Promise<Check[]> {
  const refuses = async (path: string): Promise<boolean> => (await transport.get(path, signal)).status === 403;
  const token = await transport.get('/v1/acl/token/self', signal);
  if (token.body.includes('ACL support disabled')) return [ok(NAME, 'none is needed: ACLs are off')];
  const faults = [
    (await refuses(`/v1/allocations?${ANY}`)) &&
      'it cannot read every namespace, so an allocation in one of the others makes a pass blind',
    (await refuses(`/v1/volumes?type=csi&${ANY}`)) &&
      'it cannot list CSI volumes in every namespace, so leaked volumes need an approval',
    token.status === 200 &&
      /"Type":\s*"management"/.test(token.body) &&
      'it is a management token, which can do far more than allocgc needs',
  ];
  const checks = faults.flatMap((fault) => (fault ? warning(NAME, fault, REMEDY) : []));
  return checks.length > 0 ? checks : [ok(NAME, 'it reaches the allocations and volumes of every namespace')];
}
