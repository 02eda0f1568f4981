import { CONSUL_AGENT_POLICY, CONSUL_CONTROLLER_POLICY } from '../../pkg/collector/consul/policy.ts';
import type { Config } from '../../pkg/config/settings.ts';
import { policyFor, type Role, ROLES } from '../../pkg/fleet/nomad/policies.ts';
import { messageOf } from '../../pkg/model/verdict.ts';
import { readConnection } from '../../pkg/source/nomad/connection.ts';
import { httpTransport } from '../../pkg/source/nomad/http.ts';
import { serverReleases } from '../../pkg/source/nomad/policy.ts';
import { type Invocation, printRemarks } from './invocation.ts';

const TIMEOUT_MS = 3000;

/** The controller's policy depends on the servers' release, so they are asked when they have been named. */
async function knownReleases({ nomadTokenFile }: Config): Promise<string[]> {
  const { env } = process;
  if (!(env.NOMAD_ADDR ?? env.NOMAD_TOKEN ?? nomadTokenFile)) return [];
  try {
    const connection = readConnection(env, nomadTokenFile);
    return await serverReleases(
      httpTransport(() => connection),
      AbortSignal.timeout(TIMEOUT_MS),
    );
  } catch (error) {
    printRemarks([
      `This policy is for any release of Nomad, because the servers' release is not known: ${messageOf(error)}`,
    ]);
    return [];
  }
}

function roleOf({ options: { printPolicy }, forController }: Invocation): Role {
  if (printPolicy === true || printPolicy === 'nomad') return forController ? 'controller' : 'agent';
  const role = ROLES.find((one) => one === printPolicy);
  if (!role) throw new Error(`--print-policy: "${printPolicy ?? ''}" is not ${ROLES.join(', ')}, nomad or consul`);
  if (forController && role !== 'controller')
    throw new Error(`--print-policy ${role} is not the controller's policy. Leave out --controller.`);
  return role;
}

/** One policy and nothing else, so that it can be piped into the command that stores it. */
export async function policyText(call: Invocation): Promise<string> {
  const { config, options, forController } = call;
  if (options.printPolicy === 'consul') return forController ? CONSUL_CONTROLLER_POLICY : CONSUL_AGENT_POLICY;
  const role = roleOf(call);
  return policyFor(role, config.fleetNamespace, role === 'controller' ? await knownReleases(config) : []);
}
