import { z } from 'zod';
import { parseBody } from '../../collector/shape.ts';
import { type Check, ok, warning } from '../../model/check.ts';
import { refusal, type Transport } from './api.ts';

export const hclList = (names: readonly string[]): string => `[${names.map((name) => `"${name}"`).join(', ')}]`;

export const AGENT_RIGHTS = ['read-job', 'csi-list-volume'];

/** All that an agent needs unless it reports to Nomad. */
export const AGENT_POLICY = `# allocgc's agent only reads workloads. Without CSI volumes, read-job will do.
node {
  policy = "read"
}

namespace "*" {
  capabilities = ${hclList(AGENT_RIGHTS)}
}
`;

/** Older servers refuse a policy that names this capability. */
const NARROW = { capability: 'delete-service-registration', since: '1.11.2' };
export const RIGHT_TO_DEREGISTER = `submit-job, or from Nomad ${NARROW.since} ${NARROW.capability}`;

/** @param releases those of the servers. Without any, the rights are those that every release accepts. */
export function controllerRights(releases: readonly string[]): string[] {
  const isNew = (release: string): boolean => release.localeCompare(NARROW.since, 'en', { numeric: true }) >= 0;
  const isNarrow = releases.length > 0 && releases.every(isNew);
  const toDeregister = isNarrow ? NARROW.capability : 'submit-job';
  return ['read-job', toDeregister, 'csi-list-volume', 'csi-read-volume', 'csi-mount-volume'];
}

export function controllerPolicy(releases: readonly string[]): string {
  const rights = controllerRights(releases);
  const advice = `# From Nomad ${NARROW.since}, write ${NARROW.capability} in place of submit-job, which can also run jobs.\n`;
  return `# allocgc's controller deletes service registrations. The plugin and the csi capabilities are for CSI claims.
${rights.includes(NARROW.capability) ? '' : advice}node {
  policy = "read"
}

plugin {
  policy = "read"
}

namespace "*" {
  capabilities = ${hclList(rights)}
}
`;
}

const members = z.object({ Members: z.array(z.object({ Tags: z.object({ build: z.string() }) })) });

/** The release of each server, as `1.11.3`. */
export async function serverReleases(transport: Transport, signal: AbortSignal): Promise<string[]> {
  const reply = await transport.get('/v1/agent/members', signal);
  if (reply.status !== 200) throw refusal(reply, "read the servers' releases", 'node:read', transport);
  return parseBody(members, reply.body, "the servers' releases").Members.map(({ Tags }) => Tags.build);
}

const NAME = 'nomad token';
const REMEDY = 'Use a token with the policy that `allocgc doctor --print-policy` prints.';
/** A namespace that only a policy for all of them can reach. */
export const ANY = 'namespace=allocgc-probe';

/** From Nomad 1.10.1, `token/self` shows a made-up token while ACLs are off, so it cannot tell that they are. */
export const hasAcls = async (transport: Transport, signal: AbortSignal): Promise<boolean> =>
  !(await transport.get('/v1/acl/policies', signal)).body.includes('ACL support disabled');

/** Nomad filters lists silently, so a missing permission shows only when an allocation needs it. This checks first. */
export async function examineToken(transport: Transport, signal: AbortSignal, remedy = REMEDY): Promise<Check[]> {
  const refuses = async (path: string): Promise<boolean> => (await transport.get(path, signal)).status === 403;
  if (!(await hasAcls(transport, signal))) return [ok(NAME, 'none is needed: ACLs are off')];
  const token = await transport.get('/v1/acl/token/self', signal);
  const faults = [
    (await refuses(`/v1/allocations?${ANY}`)) &&
      'it cannot read every namespace, so an allocation in one of the others makes a pass blind',
    (await refuses(`/v1/volumes?type=csi&${ANY}`)) &&
      'it cannot list CSI volumes in every namespace, so leaked volumes need an approval',
    token.status === 200 &&
      /"Type":\s*"management"/.test(token.body) &&
      'it is a management token, which can do far more than allocgc needs',
  ];
  const checks = faults.flatMap((fault) => (fault ? warning(NAME, fault, remedy) : []));
  return checks.length > 0 ? checks : [ok(NAME, 'it reaches the allocations and volumes of every namespace')];
}
