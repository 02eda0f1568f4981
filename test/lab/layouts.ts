import { readFileSync, realpathSync, rmSync } from 'node:fs';
import { basename, dirname } from 'node:path';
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

/** A `chroot_env` with the machine's JVM and the libraries that it needs. Nomad's default would copy all of /usr. */
export async function javaChroot(host: LabHost): Promise<Record<string, string>> {
  const home = dirname(dirname(realpathSync('/usr/bin/java')));
  const linked = await host.run(['ldd', `${home}/bin/java`, `${home}/lib/server/libjvm.so`]);
  const libraries = linked.match(/(?<=\s)\/lib\S+(?= \()/g) ?? [];
  const same = [home, `/etc/${basename(home).replace(/-[^-]+$/, '')}`, '/etc/passwd'];
  return Object.fromEntries([
    ...same.map((path) => [path, path]),
    ...libraries.map((path) => [realpathSync(path), path]),
  ]);
}

const EXEC2 = `set -e
dir=$1 mounts=$2 scope=$3 seconds=$4 plugin=$PWD/nomad-driver-exec2
mkdir -p "$dir/alloc/logs" "$dir/app/alloc" "$dir/app/secrets" "$mounts" "$scope"
mount -t tmpfs tmpfs "$dir/app/secrets"
mount --bind "$dir/app" "$mounts"
mount --bind "$dir/alloc" "$mounts/alloc"
mount --bind "$dir/app/secrets" "$mounts/secrets"
mkfifo "$dir/alloc/logs/.app.stdout.fifo"
[ -e "$plugin" ] || cp /bin/dash "$plugin"
echo 0 >"$scope/cgroup.procs"
exec unshare --ipc --pid --mount-proc --fork --kill-child=SIGKILL -- "$plugin" exec2-shim \\
  "$mounts/alloc/logs/.app.stdout.fifo" "trap 'echo TERM >signal-$seconds; exit' TERM; sleep $seconds & wait"`;

/**
 * The exec2 driver cannot be installed here. This makes the mounts, cgroup and processes of a task `app` as Nomad and
 * that driver do. The shim is a shell, and like the real one it passes no signal on. The task runs `sleep SECONDS`.
 */
export async function layOutExec2(
  host: LabHost,
  { allocDir, mountsDir }: { allocDir: string; mountsDir: string },
  id: string,
  seconds: number,
): Promise<void> {
  const unified = (await host.run(['findmnt', '-nfo', 'TARGET', '-t', 'cgroup2'])).trim();
  host.write(host.file('exec2-shim'), 'trap : INT TERM; sh -c "$2" 1<>"$1"; exit');
  const paths = [`${allocDir}/${id}`, `${mountsDir}/${id}-app`, `${unified}/nomad.slice/share.slice/${id}.app.scope`];
  await host.start(`exec2-${seconds}`, ['sh', '-c', EXEC2, '-', ...paths, String(seconds)]);
  await until('the task runs', () => host.run(['pgrep', '--full', `^sleep ${seconds}`]));
}
