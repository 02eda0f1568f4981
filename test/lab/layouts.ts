import { readFileSync, rmSync } from 'node:fs';
import { IMAGE, startDocker } from './docker.ts';
import type { LabHost } from './lab-host.ts';
import { Nomad } from './nomad.ts';
import { STACK } from './stack.ts';
import { until } from './wait.ts';

/** What every client of the lab needs, as HCL. The denylist keeps Nomad from probing cloud metadata addresses. */
export const baseConfig = (host: LabHost, servers: string[] = [`${host.ip}:4647`]) => `
disable_update_check = true
consul {
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
client {
  enabled                  = true
  servers                  = ${JSON.stringify(servers)}
  cni_path                 = "${STACK.cni}"
  network_interface        = "eth0"
  cpu_total_compute        = 100000
  gc_disk_usage_threshold  = 100
  gc_inode_usage_threshold = 100
  options = {
    "driver.denylist"      = "java,qemu"
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
  }
}
plugin "docker" {
  config {
    infra_image = "${IMAGE}"
    gc { image = false }
  }
}
plugin "raw_exec" {
  config { enabled = true }
}
`;

/** A cluster whose client is started with arguments of the scenario's own, from the host's folder. */
export class LaidOutNomad extends Nomad {
  readonly #args: string[];
  readonly #stateDir: string;

  private constructor(host: LabHost, args: string[], stateDir: string) {
    super(host, { version: '1.11.3' });
    this.#args = args;
    this.#stateDir = stateDir;
  }

  static async on(host: LabHost, args: string[], stateDir: string): Promise<LaidOutNomad> {
    await startDocker(host);
    host.write(host.file('base.hcl'), `bind_addr = "${host.ip}"\nports { http = 5646 }\n${baseConfig(host)}`);
    return new LaidOutNomad(host, args, stateDir).start();
  }

  override get nodeId(): string {
    return readFileSync(`${this.#stateDir}/client-id`, 'utf8');
  }

  override async startClient(): Promise<void> {
    this.client = await this.host.start('client', [this.binary, 'agent', '-config', 'base.hcl', ...this.#args]);
    const local = `http://${this.host.ip}:5646`;
    await until('the client is up', () => this.api('GET', '/v1/agent/health?type=client', undefined, local));
  }

  override async loseClientState(meanwhile?: () => Promise<unknown>): Promise<void> {
    await this.client.stop('KILL');
    await meanwhile?.();
    rmSync(`${this.#stateDir}/state.db`);
    await this.startClient();
    await this.nodeIs('ready');
  }
}

/** Starts `nomad agent -dev`, which is a new cluster each time. */
export async function startDevAgent(host: LabHost): Promise<Nomad> {
  const nomad = new Nomad(host, { version: '1.11.3' });
  host.env.NOMAD_ADDR = 'http://127.0.0.1:4646';
  const config = host.write(host.file('dev.hcl'), baseConfig(host, []));
  nomad.client = await host.start('dev', [nomad.binary, 'agent', '-dev', `-config=${config}`]);
  await until('its node is ready', async () => (await nomad.api('GET', '/v1/nodes'))[0].Status === 'ready');
  return nomad;
}
