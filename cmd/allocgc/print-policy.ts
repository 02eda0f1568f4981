import { CONSUL_AGENT_POLICY, CONSUL_CONTROLLER_POLICY } from '../../pkg/collector/consul/policy.ts';
import { messageOf } from '../../pkg/model/verdict.ts';
import { readConnection } from '../../pkg/source/nomad/connection.ts';
import { httpTransport } from '../../pkg/source/nomad/http.ts';
import { AGENT_POLICY, controllerPolicy, serverReleases } from '../../pkg/source/nomad/policy.ts';
import { type Invocation, printRemarks } from './invocation.ts';

const TIMEOUT_MS = 3000;

/** The controller's policy depends on the servers' release, so they are asked when they have been named. */
async function nomadPolicy({ config, forController }: Invocation): Promise<string> {
  if (!forController) return AGENT_POLICY;
  const { env } = process;
  if (!(env.NOMAD_ADDR ?? env.NOMAD_TOKEN ?? config.nomadTokenFile)) return controllerPolicy([]);
  try {
    const connection = readConnection(env, config.nomadTokenFile);
    return controllerPolicy(
      await serverReleases(
        httpTransport(() => connection),
        AbortSignal.timeout(TIMEOUT_MS),
      ),
    );
  } catch (error) {
    printRemarks([
      `This policy is for any release of Nomad, because the servers' release is not known: ${messageOf(error)}`,
    ]);
    return controllerPolicy([]);
  }
}

/** One policy and nothing else, so that it can be piped into the command that stores it. */
export async function policyText(call: Invocation): Promise<string> {
  const { printPolicy } = call.options;
  if (printPolicy === 'consul') return call.forController ? CONSUL_CONTROLLER_POLICY : CONSUL_AGENT_POLICY;
  if (printPolicy === true || printPolicy === 'nomad') return nomadPolicy(call);
  throw new Error(`--print-policy: "${printPolicy ?? ''}" is neither nomad nor consul`);
}
