import { cgroupCollector } from '../../pkg/collector/cgroup/cgroup.ts';
import { cniCacheCollector } from '../../pkg/collector/cni-cache/cni-cache.ts';
import { consulTransport } from '../../pkg/collector/consul/client.ts';
import {
  type ConsulConnection,
  isConsulConfigured,
  readConsulConnection,
} from '../../pkg/collector/consul/connection.ts';
import { consulCollector } from '../../pkg/collector/consul/consul.ts';
import { consulPresence } from '../../pkg/collector/consul/presence.ts';
import { csiCollector } from '../../pkg/collector/csi/csi.ts';
import { directoryCollector } from '../../pkg/collector/directory/directory.ts';
import { dockerCollector } from '../../pkg/collector/docker/docker.ts';
import type { Engine } from '../../pkg/collector/docker/engine.ts';
import { firewalldReader } from '../../pkg/collector/firewalld/firewalld.ts';
import { ipamCollector } from '../../pkg/collector/ipam/ipam.ts';
import { iptablesCollector } from '../../pkg/collector/iptables/iptables.ts';
import { mountCollector } from '../../pkg/collector/mount/mount.ts';
import { netnsCollector } from '../../pkg/collector/netns/netns.ts';
import { nftablesCollector } from '../../pkg/collector/nftables/nftables.ts';
import type { PodmanEvents } from '../../pkg/collector/podman/events.ts';
import { podman } from '../../pkg/collector/podman/podman.ts';
import { processCollector } from '../../pkg/collector/process/process.ts';
import type { Config } from '../../pkg/config/settings.ts';
import { bindReader } from '../../pkg/host/binds.ts';
import { systemClock } from '../../pkg/host/clock.ts';
import type { Host } from '../../pkg/host/host.ts';
import { alsoReadMountsOf } from '../../pkg/host/mounts.ts';
import { walkProcesses } from '../../pkg/host/processes.ts';
import { rotating } from '../../pkg/host/token.ts';
import type { Collector, ReadContext } from '../../pkg/model/collector.ts';
import type { AgentService } from '../../pkg/model/kinds/consul.ts';
import type { ProcessFacts } from '../../pkg/model/kinds/runtime.ts';
import type { Source } from '../../pkg/model/source.ts';
import { findKubelet, type KubeletFinder } from '../../pkg/source/kubernetes/kubelet-setup.ts';
import { defaultNodeName } from '../../pkg/source/kubernetes/node-name.ts';
import { podPools } from '../../pkg/source/kubernetes/pod-pools.ts';
import { networkOf, type NetworkReaders, type TakesOwnerless } from '../../pkg/source/network.ts';
import { clientReader } from '../../pkg/source/nomad/client.ts';
import { readConnection } from '../../pkg/source/nomad/connection.ts';
import { csiLayout } from '../../pkg/source/nomad/csi-layout.ts';
import { devNodeId } from '../../pkg/source/nomad/dev-agent.ts';
import { findClient } from '../../pkg/source/nomad/find-client.ts';
import { httpTransport } from '../../pkg/source/nomad/http.ts';
import { podmanOptions } from '../../pkg/source/nomad/podman.ts';
import { nomadSource } from '../../pkg/source/nomad/source.ts';
import { CGROUP_PARENTS, NOMAD_INTEREST } from '../../pkg/source/nomad/tasks.ts';
import { nodeName } from './invocation.ts';

type Name = NonNullable<Config['source']>[number];

const NO_NOMAD = "found no Nomad client on this host. Give the client's data_dir with --nomad-data-dir.";
const NO_SCHEDULER =
  'found no Nomad client, Swarm engine or kubelet on this host. Name one with --source, and a Nomad client with --nomad-data-dir.';

/** Beside Kubernetes, Nomad gets the resources that name no owner unless they lie in a network that is not its bridge's. */
const inNomadsNetwork: TakesOwnerless = (resources) =>
  resources.every((one) => (networkOf(one) ?? 'nomad') === 'nomad');

/** The variables are first read when Consul is asked, so that a mistake in them blinds only this kind. */
function consulServices(env: NodeJS.ProcessEnv): Collector<AgentService> {
  let connection: (() => ConsulConnection) | undefined;
  const transport = consulTransport(() => (connection ??= rotating(() => readConsulConnection(env)))());
  return consulCollector(transport, isConsulConfigured(env) ? () => true : consulPresence(systemClock), systemClock);
}

/** Where a kubelet is, its distribution decides the firewall tools and the lease directories. */
function networkReaders(host: Host, kubelet: KubeletFinder | undefined): NetworkReaders {
  const tools = kubelet?.tools ?? host;
  const caches = cniCacheCollector(tools);
  const cni = { leases: ipamCollector(host, kubelet && podPools(host, kubelet, caches)), caches };
  return {
    rules: iptablesCollector(tools),
    ...cni,
    nativeRules: nftablesCollector(tools, cni),
    zoneSources: firewalldReader(host, caches),
    namespaces: netnsCollector(host),
  };
}

/** What `run` listens to for events. */
export interface Runtimes {
  readonly engine: Engine;
  readonly podmanEvents: PodmanEvents;
}

/**
 * Wires up the sources that `--source` names, or else those that the host has. They share one set of collectors.
 * @param storedCluster the Kubernetes cluster that the ledger has
 * @param justRead gains what was read to find them
 */
export async function createSources(
  config: Config,
  host: Host,
  { engine, podmanEvents }: Runtimes,
  storedCluster: () => Promise<string | undefined>,
  justRead: Map<unknown, unknown>,
): Promise<Source[]> {
  const { env } = process;
  const mayUse = (name: Name): boolean => config.source?.includes(name) ?? true;
  const uses = (name: Name, found: boolean): boolean => config.source?.includes(name) ?? found;

  const connection = mayUse('nomad') ? rotating(() => readConnection(env, config.nomadTokenFile)) : undefined;
  const unread: string[] = [];
  const failure = (message: string): Error => new Error([message, ...unread].join(' Also, allocgc '));
  const given = { dataDir: config.nomadDataDir, allocDir: config.nomadAllocDir, config: config.nomadConfig };
  const atStart = (): ProcessFacts[] => {
    if (!justRead.has(walkProcesses)) justRead.set(walkProcesses, walkProcesses());
    return justRead.get(walkProcesses) as ProcessFacts[];
  };
  const nomad = connection && findClient(host, given, (problem) => unread.push(problem), atStart);
  if (uses('nomad', false) && !nomad) throw failure(NO_NOMAD);
  const kubelet = mayUse('kubernetes')
    ? findKubelet(host, { root: config.kubeletRoot, criEndpoint: config.criEndpoint }, atStart)
    : undefined;
  const hasKubernetes = uses('kubernetes', kubelet?.present === true);
  const hasSwarm = uses('swarm', config.swarmManager !== undefined || (mayUse('swarm') && (await engine.isInSwarm())));

  const processes = processCollector(NOMAD_INTEREST);
  let containers = dockerCollector(engine);
  const pods = hasKubernetes ? kubelet : undefined;
  if (pods) alsoReadMountsOf(pods.namespacesIn);
  const { rules, ...network } = networkReaders(host, pods);
  // The rules are first, so that their commands run while the others are read.
  const shared = { rules, processes, ...network, mounts: mountCollector(host), binds: bindReader() };

  const sources: Source[] = [];
  if (nomad) {
    const transport = httpTransport(connection);
    const client = clientReader(host, nomad, {
      allocDir: given.allocDir,
      devNodeId: (agent, signal) => devNodeId(agent, new URL(connection().address), transport, signal),
    });
    const allocDirsIn = (context: ReadContext): readonly string[] => client.layoutIn(context).allocDirs;
    const ofDriver = podmanOptions((context) => client.layoutIn(context), config.podmanSockets);
    const stores = podman(host, { ...ofDriver, binds: shared.binds, events: podmanEvents });
    containers = dockerCollector(engine, stores.idsAt);
    const readers = {
      ...shared,
      client,
      podman: stores.containers,
      podmanCoverage: stores.coverage,
      containers,
      volumes: csiCollector(host, (tree, context) => csiLayout(client.layoutIn(context).stateDir, tree), allocDirsIn),
      services: consulServices(env),
      cgroups: cgroupCollector(host, () => CGROUP_PARENTS),
      directories: directoryCollector(host, allocDirsIn),
    };
    const options = { ownId: env.NOMAD_ALLOC_ID, takesOwnerless: hasKubernetes ? inNomadsNetwork : undefined };
    sources.push(nomadSource(readers, transport, options));
  }
  if (hasSwarm) {
    const { memberReader, swarmManagers } = await import('../../pkg/source/swarm/managers.ts');
    const { swarmSource } = await import('../../pkg/source/swarm/source.ts');
    const readers = { processes, containers, member: memberReader(engine) };
    sources.push(swarmSource(readers, swarmManagers(config.swarmManager ?? [engine.address], host, env)));
  }
  if (pods) {
    const takesOwnerless: TakesOwnerless = (resources) => !nomad || !inNomadsNetwork(resources);
    const stored = config.nodeName === undefined ? await storedCluster() : undefined;
    const node = (): string => config.nodeName ?? defaultNodeName(nodeName(config), pods.settings(), stored);
    const { kubernetesOn } = await import('./kubernetes-source.ts');
    sources.push(await kubernetesOn(config, { host, kubelet: pods, shared, takesOwnerless, node }));
  }
  if (sources.length === 0) throw failure(NO_SCHEDULER);
  return sources;
}
