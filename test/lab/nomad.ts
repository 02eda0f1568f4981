import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { IMAGE } from './docker.ts';
import { type Spec, webJob, type WebOptions } from './jobs.ts';
import type { Daemon, LabHost } from './lab-host.ts';
import { STACK } from './stack.ts';
import { TOOLS } from './tools.ts';
import { until } from './wait.ts';

/** After a failed restore, only 1.5.0 leaves the containers running. Later releases leave the rules and the lease. */
export const VERSIONS = ['1.5.0', STACK.nomad] as const;

/** Enough for the lab's tasks, and SYS_ADMIN for the CSI plugin's mounts. */
const CAPABILITIES = ['chown', 'dac_override', 'fowner', 'kill', 'net_bind_service', 'setgid', 'setuid', 'sys_admin'];

/** Keeps Nomad from probing cloud metadata addresses. */
const NO_PROBES = 'env_aws,env_gce,env_azure,env_digitalocean,vault';

export interface NomadOptions {
  version?: '1.5.0' | '1.6.3' | '1.11.3';
  region?: string;
  /** ACLs and mutual TLS. */
  secure?: boolean;
  /** Added to the Docker driver's `gc` block. */
  dockerGc?: Spec;
  /** Added to the `client` block. It is read again at each start of the client. */
  client?: Spec;
  /** Added to the client's `consul` block. Without it, the client does not look for Consul. */
  consul?: Spec;
  /** Added to the `server` block. */
  server?: Spec;
  /** More blocks for the servers, such as `limits`. */
  serverBlocks?: Spec;
  /** More blocks for the client, such as `telemetry`. */
  clientBlocks?: Spec;
  /** More `plugin` blocks, each as `{ NAME: { config: [{ … }] } }`. */
  plugins?: Spec[];
}

export interface Allocation {
  ID: string;
  JobID: string;
  CreateTime: number;
  DesiredStatus: string;
  ClientStatus: string;
  DeploymentStatus?: { Healthy: boolean | null } | null;
  TaskStates: Record<string, { State: string; StartedAt: string; FinishedAt: string }> | null;
}

/** A Nomad cluster: servers on one or more hosts, and one client. `join` adds more clients. */
export class Nomad {
  /** The client's host. */
  readonly host: LabHost;
  readonly serverHosts: LabHost[];
  readonly servers = new Map<LabHost, Daemon>();
  readonly #options: NomadOptions;
  /** The host that has the certificate authority, and the certificate for commands. */
  #home: LabHost;
  client!: Daemon;
  token = '';

  constructor(host: LabHost, options: NomadOptions = {}, serverHosts = [host]) {
    this.host = host;
    this.#home = host;
    this.serverHosts = serverHosts;
    this.#options = options;
    host.env.NOMAD_ADDR = `${options.secure ? 'https' : 'http'}://${serverHosts[0].ip}:4646`;
    if (this.isAtLeast('1.9.4')) host.nomadCniDir = '/run/cni';
  }

  get version(): string {
    return this.#options.version ?? STACK.nomad;
  }

  /** Whether this is the given release or a later one. */
  isAtLeast(release: string): boolean {
    return this.version.localeCompare(release, 'en', { numeric: true }) >= 0;
  }

  get binary(): string {
    return `${TOOLS}/nomad-${this.version}/bin/nomad`;
  }

  /** Where host-local keeps the leases of the bridge network. */
  get leaseDir(): string {
    return `${this.host.nomadCniDir}/nomad`;
  }

  get dataDir(): string {
    return this.host.file('nomad');
  }

  get nodeId(): string {
    return readFileSync(`${this.dataDir}/client/client-id`, 'utf8');
  }

  get #region(): string {
    return this.#options.region ?? 'global';
  }

  /** The variables that give a command the cluster's certificates. */
  get tlsEnv(): Record<string, string> {
    return {
      NOMAD_CACERT: this.#home.file('nomad-agent-ca.pem'),
      NOMAD_CLIENT_CERT: this.#home.file(`${this.#region}-cli-nomad.pem`),
      NOMAD_CLIENT_KEY: this.#home.file(`${this.#region}-cli-nomad-key.pem`),
    };
  }

  async start(): Promise<this> {
    await this.startServers();
    await this.startClient();
    await this.nodeIs('ready');
    return this;
  }

  /** Starts a further client of this cluster on another host, and returns the cluster as seen from there. */
  async join(host: LabHost): Promise<Nomad> {
    const other = new Nomad(host, this.#options, this.serverHosts);
    other.#home = this.#home;
    other.token = this.token;
    if (this.#options.secure) {
      const ca = ['-ca', this.tlsEnv.NOMAD_CACERT, '-key', this.#home.file('nomad-agent-ca-key.pem')];
      const role = ['-client', '-region', this.#region, '-additional-ipaddress', host.ip];
      await host.run([this.binary, 'tls', 'cert', 'create', ...ca, ...role]);
    }
    await other.startClient();
    await other.nodeIs('ready');
    return other;
  }

  async startServers(): Promise<this> {
    if (this.#options.secure) await this.#makeCertificates();
    for (const host of this.serverHosts) await this.startServer(host);
    await this.leader();
    if (this.#options.secure) this.token = (await until('ACLs', () => this.api('POST', '/v1/acl/bootstrap'))).SecretID;
    return this;
  }

  async #makeCertificates(): Promise<void> {
    await this.host.run([this.binary, 'tls', 'ca', 'create']);
    for (const role of ['-server', '-client', '-cli']) {
      const flags = [role, '-region', this.#region, '-additional-ipaddress', this.host.ip];
      await this.host.run([this.binary, 'tls', 'cert', 'create', ...flags]);
    }
  }

  #agent(host: LabHost, role: 'server' | 'client', config: Spec): Promise<Daemon> {
    const { secure = false } = this.#options;
    const consul = role === 'client' ? this.#options.consul : undefined;
    const stem = host.file(`${this.#region}-${role}-nomad`);
    const tls = { http: true, rpc: true, verify_https_client: true, verify_server_hostname: true };
    const files = { ca_file: this.tlsEnv.NOMAD_CACERT, cert_file: `${stem}.pem`, key_file: `${stem}-key.pem` };
    const common = {
      region: this.#region,
      bind_addr: host.ip,
      disable_update_check: true,
      acl: { enabled: secure },
      consul: { auto_advertise: false, server_auto_join: false, client_auto_join: false, ...consul },
      tls: secure ? { ...tls, ...files } : undefined,
    };
    writeFileSync(host.file(`${role}.json`), JSON.stringify({ ...common, ...config }));
    // With an https address in its environment, a client's templates cannot read variables.
    const env = secure ? { NOMAD_ADDR: undefined } : {};
    return host.start(role, [this.binary, 'agent', '-config', host.file(`${role}.json`)], { env });
  }

  async startServer(host = this.serverHosts[0]): Promise<void> {
    const peers = this.serverHosts.filter((other) => other !== host).map(({ ip }) => ip);
    const server = {
      enabled: true,
      // A dead client is noticed in 10 to 16 s, not 30. The grace stays at 10 s, so that a restart is not noticed.
      min_heartbeat_ttl: '3s',
      bootstrap_expect: this.serverHosts.length,
      server_join: peers.length > 0 ? { retry_join: peers, retry_interval: '1s' } : undefined,
      ...this.#options.server,
    };
    const config = { data_dir: host.file('server'), server, ...this.#options.serverBlocks };
    this.servers.set(host, await this.#agent(host, 'server', config));
  }

  async startClient(): Promise<void> {
    const gc = [{ image: false, ...this.#options.dockerGc }];
    this.client = await this.#agent(this.host, 'client', {
      data_dir: this.dataDir,
      ports: { http: 5646 },
      ...this.#options.clientBlocks,
      client: {
        enabled: true,
        servers: this.serverHosts.map(({ ip }) => `${ip}:4647`),
        cni_path: `${STACK.cni}:${this.host.file('bin')}`,
        cni_config_dir: this.host.file('cni.d'),
        network_interface: 'eth0',
        cpu_total_compute: 100000,
        gc_disk_usage_threshold: 100,
        gc_inode_usage_threshold: 100,
        chroot_env: { [this.host.file('image/bin')]: '/bin', '/etc/passwd': '/etc/passwd' },
        ...this.#options.client,
        options: {
          'driver.denylist': 'java,qemu',
          ...(this.#options.client?.options as Spec),
          'fingerprint.denylist': this.#options.consul ? NO_PROBES : `${NO_PROBES},consul`,
        },
      },
      plugin: [
        { docker: { config: [{ infra_image: IMAGE, allow_caps: CAPABILITIES, volumes: [{ enabled: true }], gc }] } },
        { raw_exec: { config: [{ enabled: true }] } },
        ...(this.#options.plugins ?? []),
      ],
    });
    const local = this.host.env.NOMAD_ADDR.replace(/\/\/.*/, `//${this.host.ip}:5646`);
    await until('the client is up', () => this.api('GET', '/v1/agent/health?type=client', undefined, local));
  }

  /** Throws, with the body, for any status but 200. */
  async api(method: string, path: string, body?: unknown, address = this.host.env.NOMAD_ADDR) {
    const { NOMAD_CACERT, NOMAD_CLIENT_CERT, NOMAD_CLIENT_KEY } = this.tlsEnv;
    const tls = ['--cacert', NOMAD_CACERT, '--cert', NOMAD_CLIENT_CERT, '--key', NOMAD_CLIENT_KEY];
    const text = await this.host.run(
      ['curl', '-sS', '--fail-with-body', '--max-time', '20', '-X', method, address + path].concat(
        this.#options.secure ? tls : [],
        this.token ? ['-H', `X-Nomad-Token: ${this.token}`] : [],
        body === undefined ? [] : ['--data-binary', '@-'],
      ),
      { input: JSON.stringify(body) },
    );
    return text ? JSON.parse(text) : undefined;
  }

  cli(...args: string[]): Promise<string> {
    return this.host.run([this.binary, ...args]);
  }

  async leader(): Promise<LabHost> {
    return until('a leader is elected', async () => {
      const address = await this.api('GET', '/v1/status/leader');
      return this.serverHosts.find(({ ip }) => address === `${ip}:4647`);
    });
  }

  async submit(Job: Spec): Promise<void> {
    await this.api('POST', '/v1/jobs', { Job });
  }

  async allocations(job: string): Promise<Allocation[]> {
    const all: Allocation[] = await this.api('GET', '/v1/allocations?namespace=*');
    return all.filter(({ JobID }) => JobID === job);
  }

  allocation(id: string): Promise<Allocation> {
    return this.api('GET', `/v1/allocation/${id}`);
  }

  /** Waits for an allocation of the job, other than those given, to be in this status. */
  async awaitAllocation(job: string, status: string, ...except: string[]): Promise<string> {
    const matches = ({ ID, ClientStatus }: Allocation) => ClientStatus === status && !except.includes(ID);
    return (await until(`${job} is ${status}`, async () => (await this.allocations(job)).find(matches))).ID;
  }

  /** Runs a job, and returns its allocation's ID once that is running. */
  async run(job: Spec): Promise<string> {
    await this.submit(job);
    return this.awaitAllocation(String(job.ID), 'running');
  }

  async allTasksRun(id: string): Promise<void> {
    const states = async () => Object.values((await this.allocation(id)).TaskStates ?? {});
    await until('all tasks run', async () => (await states()).every(({ State }) => State === 'running'));
  }

  /** Runs a web job, and returns its allocation's ID once that answers. */
  async runWeb(name: string, port: number, options?: WebOptions): Promise<string> {
    const id = await this.run(webJob(name, port, options));
    await until(`${name} answers`, async () => (await this.host.answer(port)) === id);
    // The port answers before the client has finished starting the task, and with it its log helper.
    await until(`${name} has started`, async () => (await this.allocation(id)).TaskStates?.httpd?.State !== 'pending');
    return id;
  }

  async stopJob(job: string, purge = false): Promise<void> {
    await this.api('DELETE', `/v1/job/${job}?purge=${purge}`);
  }

  /** Runs the servers' GC until they have forgotten these allocations. */
  async forget(...ids: string[]): Promise<void> {
    await until('the server forgets', async () => {
      await this.api('PUT', '/v1/system/gc');
      const all: Allocation[] = await this.api('GET', '/v1/allocations?namespace=*');
      return !all.some(({ ID }) => ids.includes(ID));
    });
  }

  /** Restarts the client so that the first prerun hook of this allocation fails. */
  async failRestore(id: string): Promise<void> {
    await this.client.stop();
    const tmp = `${this.dataDir}/alloc/${id}/alloc/tmp`;
    rmSync(tmp, { recursive: true });
    writeFileSync(tmp, '');
    await this.startClient();
    await until('the restore fails', async () => (await this.allocation(id)).ClientStatus === 'failed');
  }

  /** Restarts the client, and returns a copy of its state database as it is now. */
  async saveClientState(): Promise<Buffer> {
    await this.client.stop();
    const state = readFileSync(`${this.dataDir}/client/state.db`);
    await this.startClient();
    return state;
  }

  /** Restarts the client without its state database, or with an older copy. It keeps its node ID. */
  async loseClientState(meanwhile?: () => Promise<unknown>, older?: Buffer): Promise<void> {
    await this.client.stop('KILL');
    await meanwhile?.();
    rmSync(`${this.dataDir}/client/state.db`);
    if (older) writeFileSync(`${this.dataDir}/client/state.db`, older, { mode: 0o600 });
    await this.startClient();
    await this.nodeIs('ready');
  }

  /**
   * Purges jobs while the client is down and loses its state: their allocations run on, forgotten by both.
   * The servers forget a running allocation only once it is lost, so other groups must be marked `SURVIVES`.
   * Even then, 1.11.3 fails a group that has a bridge, unless an `older` copy of the state has its network.
   */
  async orphan(jobs: Record<string, string>, older?: Buffer): Promise<void> {
    await this.loseClientState(async () => {
      for (const id of Object.values(jobs)) {
        await until('it is given up', async () => (await this.allocation(id)).ClientStatus !== 'running');
      }
      for (const job of Object.keys(jobs)) await this.stopJob(job, true);
      await this.forget(...Object.values(jobs));
    }, older);
  }

  async nodeIs(status: string): Promise<void> {
    await until(
      `the node is ${status}`,
      async () => (await this.api('GET', `/v1/node/${this.nodeId}`)).Status === status,
    );
  }

  /** Returns the secret of a new token with these rules. */
  async tokenFor(Name: string, Rules: string): Promise<string> {
    await this.api('POST', `/v1/acl/policy/${Name}`, { Name, Rules });
    return (await this.api('POST', '/v1/acl/token', { Type: 'client', Policies: [Name] })).SecretID;
  }
}
