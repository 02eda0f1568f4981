// The soak's cluster: three servers, one node with Docker and Consul, and machines that join only to die.
import { symlinkSync } from 'node:fs';
import { pluginsOf } from '../lab/cni.ts';
import { Consul, consulService } from '../lab/consul.ts';
import { startDocker } from '../lab/docker.ts';
import { onNode, scriptJob } from '../lab/jobs.ts';
import { type Daemon, type LabHost, takeDown } from '../lab/lab-host.ts';
import type { Lab } from '../lab/lab.ts';
import { Nomad, type NomadOptions } from '../lab/nomad.ts';
import { TODAYS_CNI } from '../lab/stack.ts';
import { until } from '../lab/wait.ts';

/** The network whose plugins write native nftables rules. */
export const NATIVE = { name: 'native', bridge: 'native0', subnets: ['10.90.0.0/20'], nftables: true };

/** A busy machine must cause no election, and must not make a node look dead. */
const CALM: NomadOptions = {
  version: '1.11.3',
  server: { raft_multiplier: 4, min_heartbeat_ttl: '30s', heartbeat_grace: '10m', num_schedulers: 1 },
  serverBlocks: {
    autopilot: { cleanup_dead_servers: false, last_contact_threshold: '10s' },
    telemetry: { collection_interval: '1m' },
  },
  clientBlocks: { telemetry: { collection_interval: '1m' } },
};

export const addressOf = ({ ip }: LabHost) => `http://${ip}:4646`;

/** Asks one server after another until one answers, so that a request outlasts an election. */
class PatientNomad extends Nomad {
  #turn = 0;

  override async api(method: string, path: string, body?: unknown, address?: string) {
    if (address) return super.api(method, path, body, address);
    const [answer] = await until(`${method} ${path}`, async () => [await this.tryOnce(method, path, body)]);
    return answer;
  }

  tryOnce(method: string, path: string, body?: unknown) {
    const server = this.serverHosts[this.#turn % this.serverHosts.length];
    return super.api(method, path, body, addressOf(server)).catch((error: unknown) => {
      this.#turn++;
      throw error;
    });
  }
}

function addNativeNetwork(host: LabHost): void {
  const plugins = pluginsOf(NATIVE).map((plugin) => ({ ...plugin, type: `today-${plugin.type}` }));
  for (const { type } of pluginsOf(NATIVE)) symlinkSync(`${TODAYS_CNI}/${type}`, host.file(`bin/today-${type}`));
  host.write(host.file('cni.d/native.conflist'), JSON.stringify({ cniVersion: '0.4.0', name: NATIVE.name, plugins }));
}

export class Cluster {
  readonly #lab: Lab;
  readonly nomad: PatientNomad;
  readonly consul: Consul;
  dockerd!: Daemon;
  #hasVisitor = false;

  private constructor(lab: Lab, host: LabHost, servers: LabHost[]) {
    this.#lab = lab;
    this.consul = new Consul(host);
    this.nomad = new PatientNomad(host, { ...CALM, consul: this.consul.forNomad }, servers);
  }

  static async start(lab: Lab): Promise<Cluster> {
    const host = await lab.host();
    const cluster = new Cluster(lab, host, [await lab.host(), await lab.host(), await lab.host()]);
    const { nomad, consul } = cluster;
    addNativeNetwork(host);
    [cluster.dockerd] = await Promise.all([startDocker(host), consul.start(), nomad.startServers()]);
    await nomad.startClient();
    await nomad.nodeIs('ready');
    return cluster;
  }

  /** Stops the leader, and starts it again once another leads. */
  async changeLeader(signal: 'KILL' | 'INT'): Promise<void> {
    const { nomad } = this;
    await until(
      'all servers are healthy',
      async () => (await nomad.api('GET', '/v1/operator/autopilot/health')).Healthy,
    );
    const old = await nomad.leader();
    await nomad.servers.get(old)!.stop(signal);
    await until('another server leads', async () => (await nomad.leader()) !== old).finally(() =>
      nomad.startServer(old),
    );
  }

  /** A new controller rightly keeps a Consul service whose allocation the servers have forgotten, so this spares those. */
  async collectGarbage(): Promise<void> {
    if (!this.#hasVisitor) await this.nomad.api('PUT', '/v1/system/gc');
  }

  /** A machine joins, runs a service, and dies. Only a controller can remove that service from Consul's catalog. */
  async loseMachine(meanwhile: () => Promise<unknown>): Promise<void> {
    const { nomad, consul } = this;
    const host = await until('a host is up', () => this.#lab.host());
    const inCatalog = async () => (await consul.catalog('_nomad-task-', host.name)).length;
    this.#hasVisitor = true;
    try {
      const node = await this.#visit(host);
      await until('its service is in the catalog', inCatalog);
      await takeDown(host.dir);
      await until('its node is purged', async () => {
        await nomad.tryOnce('POST', `/v1/node/${node}/purge`).catch(() => undefined);
        return !JSON.stringify(await nomad.api('GET', '/v1/nodes')).includes(node);
      });
      await nomad.stopJob(host.name);
      await meanwhile();
      await until(`a controller removes the service of ${host.name}`, async () => (await inCatalog()) === 0);
    } finally {
      this.#hasVisitor = false;
    }
  }

  /** Returns the new node's ID. Its own node pool keeps the other jobs away from it. */
  async #visit(host: LabHost): Promise<string> {
    const agent = await this.consul.agentOn(host);
    const options = { ...CALM, consul: agent.forNomad, client: { node_pool: 'visitors' } };
    const client = new PatientNomad(host, options, this.nomad.serverHosts);
    await client.startClient();
    await client.nodeIs('ready');
    const group = {
      Networks: [{ DynamicPorts: [{ Label: 'http' }] }],
      Services: [consulService('web')],
      ReschedulePolicy: { Delay: 5e9, DelayFunction: 'constant', Unlimited: true },
    };
    const job = onNode(client.nodeId, scriptJob(host.name, 'raw_exec', 'exec sleep 86400', group));
    await this.nomad.run({ ...job, NodePool: 'visitors' });
    return client.nodeId;
  }
}
