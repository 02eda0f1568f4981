import { IDLE, IMAGE } from '../lab/docker.ts';
import type { Spec } from '../lab/jobs.ts';
import type { Machine } from '../lab/machine.ts';
import { Nomad } from '../lab/nomad.ts';
import { until } from '../lab/wait.ts';

const NO_PROBES = 'env_aws,env_gce,env_azure,env_digitalocean,consul,vault';
const DATA_DIR = '/opt/nomad/data';
const STATE = `${DATA_DIR}/client/state.db`;

/** As with Nomad's own package, stopping the unit ends only the agent, and leaves its tasks running. */
const unit = (config: string) => `[Unit]
Wants=network-online.target
After=network-online.target

[Service]
ExecStart=/usr/local/bin/nomad agent -config ${config}
ExecReload=/bin/kill -HUP $MAINPID
KillMode=process
KillSignal=SIGINT
TasksMax=infinity
Restart=on-failure

[Install]
WantedBy=multi-user.target
`;

/** A server and a client as systemd units. The client has the usual port and folders, so allocgc needs no settings. */
export class SystemdNomad extends Nomad {
  readonly #machine: Machine;

  constructor(machine: Machine) {
    super(machine, { version: '1.11.3' });
    this.#machine = machine;
    machine.env.NOMAD_ADDR = `http://${machine.ip}:5646`;
  }

  override get dataDir(): string {
    return DATA_DIR;
  }

  override async start(): Promise<this> {
    const machine = this.#machine;
    await machine.sh(
      `mkdir -p /opt/cni/bin; cd /usr/lib/cni; cp bridge firewall host-local loopback portmap /opt/cni/bin
       mkdir -p /opt/image/bin; cp /bin/busybox /opt/image/bin; chroot /opt/image /bin/busybox --install /bin
       tar -C /opt/image -c . | docker import -c 'ENV PATH=/bin' -c "CMD $1" - "$2"`,
      JSON.stringify(['sh', '-c', IDLE]),
      IMAGE,
    );
    await this.#install('nomad-server', {
      data_dir: '/opt/nomad-server',
      ports: { http: 5646 },
      // A slow restart of the client must not lose its allocations.
      server: { enabled: true, bootstrap_expect: 1, heartbeat_grace: '1h' },
    });
    await this.#install('nomad', {
      data_dir: DATA_DIR,
      client: {
        enabled: true,
        servers: [`${machine.ip}:4647`],
        cni_path: '/opt/cni/bin',
        network_interface: 'eth0',
        cpu_total_compute: 100000,
        max_kill_timeout: '1h',
        chroot_env: { '/opt/image/bin': '/bin', '/etc/passwd': '/etc/passwd' },
        options: { 'driver.denylist': 'java,qemu', 'fingerprint.denylist': NO_PROBES },
      },
      plugin: [
        {
          docker: {
            config: [{ infra_image: IMAGE, gc: [{ image: false, dangling_containers: [{ enabled: false }] }] }],
          },
        },
        { raw_exec: { config: [{ enabled: true }] } },
      ],
    });
    await machine.systemctl('enable', '--now', 'nomad-server', 'nomad');
    await this.startClient();
    return this;
  }

  async #install(name: string, config: Spec): Promise<void> {
    const { ip } = this.#machine;
    const common = {
      advertise: { http: ip, rpc: ip, serf: ip },
      disable_update_check: true,
      telemetry: { collection_interval: '10m' },
      consul: { auto_advertise: false, server_auto_join: false, client_auto_join: false },
    };
    await this.#machine.put(`/etc/${name}.d/nomad.json`, JSON.stringify({ ...common, ...config }, null, 2));
    await this.#machine.put(`/etc/systemd/system/${name}.service`, unit(`/etc/${name}.d`));
  }

  override async startClient(): Promise<void> {
    await this.#machine.systemctl('start', 'nomad');
    await until('the client is up', () => this.#machine.fetch('http://127.0.0.1:4646/v1/agent/health?type=client'));
    // The client gives each CNI plugin only a moment to name its version, and asks again at a reload.
    await until('it has found the CNI plugins', async () => {
      const [{ ID }] = await this.api('GET', '/v1/nodes');
      const { Status, Attributes } = await this.api('GET', `/v1/node/${ID}`);
      const found = Object.keys(Attributes).filter((name) => name.startsWith('plugins.cni.version.'));
      if (found.length < 5) await this.#machine.sh('systemctl reload nomad; sleep 10');
      return Status === 'ready' && found.length === 5;
    });
  }

  async #whileStopped(change: () => Promise<unknown>): Promise<void> {
    await this.#machine.systemctl('stop', 'nomad');
    await change();
    await this.startClient();
  }

  override async failRestore(...ids: string[]): Promise<void> {
    const folders = ids.map((id) => `${DATA_DIR}/alloc/${id}/alloc/tmp`);
    await this.#whileStopped(() => this.#machine.sh('rm -r "$@"; touch "$@"', ...folders));
    for (const id of ids) {
      await until('the restore fails', async () => (await this.allocation(id)).ClientStatus === 'failed');
    }
  }

  /** Keeps a copy of the client's state. The allocations that it has now outlive `abandon`. */
  async saveState(): Promise<void> {
    await this.#whileStopped(() => this.#machine.run(['cp', STATE, '/root/state.db']));
  }

  /** Stops jobs while the client is down, and gives it back the saved state. Their tasks run on without it. */
  async abandon(jobs: Record<string, string>): Promise<void> {
    await this.#whileStopped(async () => {
      for (const job of Object.keys(jobs)) await this.stopJob(job);
      for (const id of Object.values(jobs)) {
        await until('it is given up', async () => (await this.allocation(id)).DesiredStatus === 'stop');
      }
      await this.#machine.run(['cp', '/root/state.db', STATE]);
    });
    for (const id of Object.values(jobs)) {
      await until('it has ended on record', async () => (await this.allocation(id)).ClientStatus !== 'running');
    }
  }
}
