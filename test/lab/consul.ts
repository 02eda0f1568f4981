import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import type { Spec } from './jobs.ts';
import type { Daemon, LabHost } from './lab-host.ts';
import { TOOLS } from './tools.ts';
import { until } from './wait.ts';

export const CONSUL = `${TOOLS}/consul/usr/bin/consul`;

export interface ConsulOptions {
  /** Denies whatever no token allows. */
  acl?: boolean;
  /** Added to the agent's configuration. */
  config?: Spec;
}

/** A service for a job's group or task. Nothing checks it, unless `more` has checks. */
export const consulService = (Name: string, more: Spec = {}): Spec => ({
  Name,
  Provider: 'consul',
  PortLabel: 'http',
  ...more,
});

/** One Consul agent, on port 8500 of its host's every address. Its node has the host's name. */
export class Consul {
  readonly host: LabHost;
  /** The management token. Empty without ACLs. */
  readonly token: string;
  readonly #options: ConsulOptions;
  readonly #server?: Consul;
  daemon!: Daemon;

  /** A cluster's only server, or with `server`, a client agent that joins it. */
  constructor(host: LabHost, options: ConsulOptions = {}, server?: Consul) {
    this.host = host;
    this.#options = options;
    this.#server = server;
    this.token = server?.token ?? (options.acl ? randomUUID() : '');
  }

  get address(): string {
    return `http://${this.host.ip}:8500`;
  }

  /** For the `consul` option of a Nomad client on the same host. */
  get forNomad(): Spec {
    return { address: '127.0.0.1:8500', token: this.token };
  }

  /** Also starts it again after `daemon.stop`, with the services that it had. */
  async start(): Promise<this> {
    const { host, token } = this;
    const role = this.#server ? { retry_join: [this.#server.host.ip] } : { server: true, bootstrap_expect: 1 };
    const config = {
      node_name: host.name,
      data_dir: host.file('consul'),
      bind_addr: host.ip,
      client_addr: '0.0.0.0',
      disable_update_check: true,
      disable_host_node_id: true,
      ports: { dns: -1, grpc: 8502 },
      connect: { enabled: true },
      performance: { raft_multiplier: 1 },
      acl: token ? { enabled: true, default_policy: 'deny', tokens: { master: token, agent: token } } : undefined,
      ...role,
      ...this.#options.config,
    };
    writeFileSync(host.file('consul.json'), JSON.stringify(config));
    this.daemon = await host.start('consul', [CONSUL, 'agent', '-config-file', host.file('consul.json')]);
    await until('Consul knows its node', () => this.api('GET', `/v1/catalog/node/${host.name}`));
    return this;
  }

  /** Starts a client agent of this cluster on another host. */
  agentOn(host: LabHost, options?: ConsulOptions): Promise<Consul> {
    return new Consul(host, options, this).start();
  }

  /** Throws, with the body, for any status but 200. */
  async api(method: string, path: string, body?: unknown) {
    const curl = ['curl', '-sS', '--fail-with-body', '--max-time', '20', '-X', method, this.address + path];
    const more = ['-H', `X-Consul-Token: ${this.token}`, ...(body === undefined ? [] : ['--data-binary', '@-'])];
    const text = await this.host.run([...curl, ...more], { input: JSON.stringify(body) });
    return text ? JSON.parse(text) : undefined;
  }

  /** The IDs of this agent's own services that contain `part`. */
  async services(part = ''): Promise<string[]> {
    return Object.keys(await this.api('GET', '/v1/agent/services')).filter((id) => id.includes(part));
  }

  /** The IDs of a node's services in the catalog that contain `part`. */
  async catalog(part = '', node = this.host.name): Promise<string[]> {
    const entry = await this.api('GET', `/v1/catalog/node/${node}`);
    return Object.keys(entry?.Services ?? {}).filter((id) => id.includes(part));
  }

  /** Returns the secret of a new token with these rules. */
  async tokenFor(Name: string, Rules: string): Promise<string> {
    await this.api('PUT', '/v1/acl/policy', { Name, Rules });
    return (await this.api('PUT', '/v1/acl/token', { Policies: [{ Name }] })).SecretID;
  }
}
