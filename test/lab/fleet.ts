import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { Agent, ALLOCGC, allocgc, indexed } from './allocgc.ts';
import { kubeconfigOf, outsideAgent, reportingCluster } from './chart.ts';
import { startController } from './controller.ts';
import { startDocker } from './docker.ts';
import type { Kubernetes } from './kubernetes.ts';
import type { LabHost, RunOptions } from './lab-host.ts';
import type { Lab } from './lab.ts';
import { Nomad } from './nomad.ts';
import { until } from './wait.ts';

export const STORES = ['Nomad', 'Kubernetes'] as const;
const ROLES = ['agent', 'controller', 'operator'] as const;
type Role = (typeof ROLES)[number];

/** How a program reaches Nomad and the store. */
interface Access {
  flags: string[];
  env: RunOptions['env'];
}

/**
 * A Nomad cluster with ACLs and mutual TLS, whose fleet is kept in Nomad or in a Kubernetes API server.
 * Everyone has only the rights that the product prints or the chart grants. Only the first client has Docker.
 */
export class Fleet {
  /** The server has a host of its own, and the controllers and the operator work there. */
  readonly server: Nomad;
  readonly clients: Nomad[] = [];
  readonly cluster?: Kubernetes;
  readonly #tokens = new Map<Role, string>();
  readonly #kubeconfigs = new Map<string, string>();

  private constructor(server: Nomad, cluster?: Kubernetes) {
    this.server = server;
    this.cluster = cluster;
  }

  static async start(lab: Lab, store: (typeof STORES)[number], clients: number): Promise<Fleet> {
    const host = await lab.host();
    const [server, cluster] = await Promise.all([
      new Nomad(host, { secure: true, version: '1.11.3' }).startServers(),
      store === 'Kubernetes' ? reportingCluster(lab) : undefined,
    ]);
    const fleet = new Fleet(server, cluster);
    const hosts: LabHost[] = [];
    while (hosts.length < clients) hosts.push(await lab.host());
    const join = async (one: LabHost, n: number) => (n === 0 && (await startDocker(one)), server.join(one));
    fleet.clients.push(...(await Promise.all(hosts.map(join))));
    for (const role of ROLES) {
      const policy = await host.run([...ALLOCGC, 'doctor', '--print-policy', role]);
      fleet.#tokens.set(role, await server.tokenFor(role, policy));
    }
    if (cluster) await fleet.#makeAccounts(cluster);
    return fleet;
  }

  async #makeAccounts(cluster: Kubernetes): Promise<void> {
    for (const { host } of this.clients) this.#kubeconfigs.set(host.name, await outsideAgent(cluster, host.name));
    this.#kubeconfigs.set('controller', await kubeconfigOf(cluster, 'allocgc-controller', 'allocgc'));
    await cluster.kubectl('create', 'serviceaccount', 'operator', '--namespace', 'allocgc');
    const binding = ['--clusterrole=allocgc-operator', '--serviceaccount=allocgc:operator'];
    await cluster.kubectl('create', 'clusterrolebinding', 'operator', ...binding);
    this.#kubeconfigs.set('operator', await kubeconfigOf(cluster, 'operator', 'allocgc'));
  }

  /** @param name an agent's host */
  access(role: Role, name: string = role): Access {
    const env = { ...this.server.tlsEnv, NOMAD_TOKEN: this.#tokens.get(role) };
    if (this.cluster) return { flags: ['--kubeconfig', this.#kubeconfigs.get(name)!], env };
    return { flags: role === 'operator' ? [] : ['--reporter', 'nomad'], env };
  }

  startAgent({ host }: Nomad, args: string[]): Promise<Agent> {
    const { flags, env } = this.access('agent', host.name);
    return Agent.start(host, [...flags, ...args], { env });
  }

  startController(args: string[], port?: number): Promise<Agent> {
    const { flags, env } = this.access('controller');
    return startController(this.server.host, [...flags, ...args], { env }, port);
  }

  /** A command without root, on a host that is no node. */
  run(args: string[], { flags, env } = this.access('operator')) {
    const tls = Object.entries(this.server.tlsEnv).map(([name, path]) => [name, this.#readable(path)]);
    const own = { ...env, ...Object.fromEntries(tls), ALLOCGC_STATE_DIR: undefined };
    const given = flags[0] === '--kubeconfig' ? [flags[0], this.#readable(flags[1])] : [];
    return allocgc(this.server.host, [...args, ...given], { as: 'nobody', env: own });
  }

  /** A command with `--watch`, whose output is the daemon's log. */
  watch(...args: string[]) {
    const { flags, env } = this.access('operator');
    return this.server.host.start(`watch-${args[0]}`, [...ALLOCGC, ...args, '--watch', ...flags], { env });
  }

  /** Only root can enter a lab's folder. So this copies a file, and the certificate that a kubeconfig names. */
  #readable(path: string): string {
    const [{ host }, copy] = [this.server, `/run/operator/${basename(path)}`];
    if (host.exists(copy)) return copy;
    const text = readFileSync(path, 'utf8').replace(/[^"]+\/apiserver\.crt/, (authority) => this.#readable(authority));
    return host.write(copy, text);
  }

  async leaks() {
    return indexed(JSON.parse((await this.run(['get', '--fleet', '-o', 'json'])).stdout).items);
  }

  /** Waits until `get --fleet` shows each of these owners in a state such as "Held Forgotten", with this in its message. */
  shows(ids: string[], state: string, words = '') {
    return until(`the fleet shows ${ids.join()} as ${state}`, async () => {
      const all = await this.leaks();
      if (ids.every((id) => all.states[id] === state && all.of(id).message.includes(words))) return all;
      throw new Error(
        JSON.stringify(all.leaks.map(({ spec, status }) => [spec.owner.id, status.phase, status.message])),
      );
    });
  }

  async stopStore(): Promise<void> {
    await (this.cluster?.apiServer ?? this.server.servers.get(this.server.host)!).stop('KILL');
  }

  async startStore(): Promise<void> {
    if (this.cluster) return this.cluster.startApiServer();
    await this.server.startServer();
    await this.server.leader();
  }

  async deleteControl(): Promise<void> {
    await (this.cluster?.kubectl('delete', 'fleetcontrol', 'default') ??
      this.server.api('DELETE', '/v1/var/allocgc/control'));
  }
}
