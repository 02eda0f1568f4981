import { strandedAttachments } from '../../pkg/cluster/kubernetes/source.ts';
import { IndexWatch } from '../../pkg/cluster/nomad/identity.ts';
import type { Servers } from '../../pkg/cluster/nomad/records.ts';
import { nomadRecords } from '../../pkg/cluster/nomad/source.ts';
import { ghostTasks } from '../../pkg/cluster/swarm.ts';
import { consulTransport } from '../../pkg/collector/consul/client.ts';
import { isConsulConfigured, readConsulConnection } from '../../pkg/collector/consul/connection.ts';
import { Engine } from '../../pkg/collector/docker/engine.ts';
import type { Config } from '../../pkg/config/settings.ts';
import type { Term } from '../../pkg/fleet/election.ts';
import { systemClock } from '../../pkg/host/clock.ts';
import { hostAt } from '../../pkg/host/host.ts';
import { rotating } from '../../pkg/host/token.ts';
import type { Source } from '../../pkg/model/source.ts';
import type { KubeClient } from '../../pkg/source/kubernetes/client.ts';
import { readConnection } from '../../pkg/source/nomad/connection.ts';
import { call, httpTransport } from '../../pkg/source/nomad/http.ts';
import { swarmManagers } from '../../pkg/source/swarm/managers.ts';

/** A first listing takes a request for each service name. Each request has a timeout of its own. */
const LISTING_MS = 5 * 60_000;

/** A token that cannot be read fails the request that needs it, with the reason. */
function tokenOf(connection: () => { readonly headers: object }): object | undefined {
  try {
    return connection().headers;
  } catch {
    return undefined;
  }
}

/** Those that `--source` names, or else each that has an address. With none at all, Nomad at its default address. */
export function clusterSources(config: Config, cluster?: KubeClient): (term?: Term) => Source[] {
  const { env } = process;
  const host = hostAt('');
  const given = {
    nomad: env.NOMAD_ADDR ?? env.NOMAD_TOKEN ?? config.nomadTokenFile ?? config.reporter === 'nomad',
    swarm: config.swarmManager,
    kubernetes: cluster,
  };
  const found = Object.entries(given).flatMap(([name, address]) => (address ? [name] : []));
  const names: readonly string[] = config.source ?? (found.length > 0 ? found : ['nomad']);
  if (names.includes('kubernetes') && !cluster)
    throw new Error('--source: to ask kubernetes, the controller needs --kubeconfig');

  const nomad = names.includes('nomad') && rotating(() => readConnection(env, config.nomadTokenFile));
  const consulConnection = nomad && isConsulConfigured(env) ? rotating(() => readConsulConnection(env)) : undefined;
  const consul = consulConnection && consulTransport(consulConnection);
  const swarm = names.includes('swarm')
    ? [ghostTasks(swarmManagers(config.swarmManager ?? [new Engine(host).address], host, env))]
    : [];
  const indexWatch = new IndexWatch();
  return (term) => {
    const kubernetes = names.includes('kubernetes') && cluster ? [strandedAttachments(cluster, systemClock, term)] : [];
    const others = [...swarm, ...kubernetes];
    if (!nomad) return others;
    const servers: Servers = {
      ...httpTransport(nomad),
      get: (path, signal) => call(nomad, { path, signal, gzip: true }),
      delete: (path, signal) => call(nomad, { method: 'DELETE', path, signal }),
      credentials: () => JSON.stringify([tokenOf(nomad), consulConnection && tokenOf(consulConnection)]),
    };
    return [{ observeMs: LISTING_MS, ...nomadRecords(servers, { term, consul, indexWatch }) }, ...others];
  };
}
