// The checks of the fleet's store.
import { objectApi } from '../../pkg/fleet/kubernetes/api-client.ts';
import { readControl } from '../../pkg/fleet/kubernetes/control.ts';
import { examineVariables } from '../../pkg/fleet/nomad/examine.ts';
import { variablesClient } from '../../pkg/fleet/nomad/variables-client.ts';
import { type Check, failed, ok, warning } from '../../pkg/model/check.ts';
import { messageOf } from '../../pkg/model/verdict.ts';
import { readConnection } from '../../pkg/source/nomad/connection.ts';
import { httpTransport } from '../../pkg/source/nomad/http.ts';
import { hasAcls } from '../../pkg/source/nomad/policy.ts';
import type { Invocation } from './invocation.ts';
import { clusterOf } from './stores.ts';

const NAME = 'reporting';
/** No node has this key. */
const PROBE = 'allocgc-probe';
const TIMEOUT_MS = 10_000;

async function toNomad({ config, forController }: Invocation, nodeId = PROBE): Promise<Check[]> {
  const { fleetNamespace: namespace } = config;
  const [role, key] = forController ? (['controller', config.leaseName] as const) : (['agent', nodeId] as const);
  try {
    const connection = readConnection(process.env, config.nomadTokenFile);
    const transport = httpTransport(() => connection);
    const use = { role, namespace, key, hasAcls: await hasAcls(transport, AbortSignal.timeout(TIMEOUT_MS)) };
    const variables = variablesClient(() => connection, namespace, role);
    return [await examineVariables(variables, use)];
  } catch (error) {
    return [failed(NAME, messageOf(error), 'Correct the NOMAD_* variables, or pass --reporter off.')];
  }
}

async function toKubernetes({ config }: Invocation): Promise<Check[]> {
  try {
    const client = await clusterOf(config);
    if (!client) return [];
    const api = objectApi(client);
    // These lists are empty in a cluster of any size.
    for (const kind of ['Leak', 'NodeReport'] as const) await api.list({ kind, node: PROBE });
    return await readControl(api).then(
      () => [ok(NAME, 'the CRDs are installed, and their objects can be listed')],
      (error: unknown) => [
        warning(
          NAME,
          `the fleet's pause and brake cannot be read, so a change of them does not reach here: ${messageOf(error)}`,
          'Upgrade the chart. If it does not install the CRDs, also run `kubectl apply -f deploy/crds`.',
        ),
      ],
    );
  } catch (error) {
    return [failed(NAME, messageOf(error), "Install the chart's CRDs and roles, or pass --reporter off.")];
  }
}

/** @param nodeId that of this host's Nomad client, if it is known */
export const reporting = (call: Invocation, nodeId?: string): Promise<Check[]> =>
  call.config.reporter === 'nomad' ? toNomad(call, nodeId) : toKubernetes(call);
