import { chmodSync, chownSync, copyFileSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { dockerTask, type Spec } from './jobs.ts';
import { IDLE, IMAGE } from './docker.ts';
import { type Daemon, type LabHost, PROJECT } from './lab-host.ts';
import { Nomad, type NomadOptions } from './nomad.ts';
import { until } from './wait.ts';

/** A user that every Debian has. It has no subordinate IDs, so its containers have one user. */
export const NOBODY = 65534;

/** One user's real Podman in a lab host, with a store in the host's folder. */
export class Podman {
  readonly host: LabHost;
  readonly uid: number;
  readonly socket: string;
  service!: Daemon;

  private constructor(host: LabHost, uid: number, socket: string) {
    this.host = host;
    this.uid = uid;
    this.socket = socket;
  }

  static async start(host: LabHost, uid = 0, socket?: string): Promise<Podman> {
    const run = uid === 0 ? '/run' : `/run/user/${uid}`;
    const podman = new Podman(host, uid, socket ?? `${run}/podman/podman.sock`);
    const home = podman.#home;
    if (!host.exists(host.file('podman-image.tar'))) await prepare(host);
    for (const path of [home, ...(uid === 0 ? [] : [run]), `${run}/podman`]) {
      mkdirSync(host.at(path), { recursive: true });
      chownSync(host.at(path), uid, uid);
    }
    host.write(
      `${home}/containers.conf`,
      `[containers]\ndefault_ulimits = []\ndefault_sysctls = []\n[network]\nnetwork_config_dir = "${home}/networks"\n` +
        '[engine]\ncgroup_manager = "cgroupfs"\nevents_logger = "file"\nruntime = "runc"\n',
    );
    host.write(
      `${home}/storage.conf`,
      `[storage]\ndriver = "vfs"\nrunroot = "${run}/containers"\ngraphroot = "${home}/storage"\n`,
    );
    await podman.cli('import', '--change', 'ENV PATH=/bin', host.file('podman-image.tar'), IMAGE);
    await podman.serve();
    return podman;
  }

  get #home(): string {
    return this.host.file(`podman-${this.uid}`);
  }

  /** A lab host covers parts of /proc and /sys, so the kernel gives a user no new mount of them. It gets the host's. */
  get #flags(): string[] {
    return this.uid === 0 ? [] : ['--volume=/sys:/sys:ro', '--volume=/proc:/proc'];
  }

  /** The command line that runs `podman` as this user. */
  get command(): string[] {
    const { uid } = this;
    const home = this.#home;
    const user = ['setpriv', `--reuid=${uid}`, `--regid=${uid}`, '--clear-groups'];
    const rootless = uid === 0 ? [] : [`XDG_RUNTIME_DIR=/run/user/${uid}`, `TMPDIR=${home}`];
    const files = [`CONTAINERS_CONF=${home}/containers.conf`, `CONTAINERS_STORAGE_CONF=${home}/storage.conf`];
    return [...user, 'env', '--chdir=/', `HOME=${home}`, ...files, ...rootless, 'podman'];
  }

  async cli(...args: string[]): Promise<string> {
    return (await this.host.run([...this.command, ...args])).trim();
  }

  /** With `activated`, Podman is started by the first connection, and is given the socket as systemd gives it. */
  async serve(activated = false): Promise<void> {
    const keep = ['--setenv=PATH', `--listen=${this.socket}`];
    const service = ['system', 'service', '--time=0'];
    this.service = await this.host.start(
      `podman-service-${this.uid}`,
      activated
        ? ['systemd-socket-activate', ...keep, ...this.command, ...service]
        : [...this.command, ...service, `unix://${this.socket}`],
    );
    if (activated) await until('the socket is there', () => this.host.exists(this.socket));
    else
      await until('Podman answers', () =>
        this.host.run(['curl', '-sf', '--unix-socket', this.socket, 'http://d/_ping']),
      );
  }

  /** Starts a container by hand. */
  run(name: string, flags: string[] = [], script = IDLE): Promise<string> {
    return this.cli(
      'run',
      '--detach',
      '--name',
      name,
      '--network=none',
      ...this.#flags,
      ...flags,
      IMAGE,
      'sh',
      '-c',
      script,
    );
  }

  /** The state of each container, by name. */
  async states(): Promise<Record<string, string>> {
    const all: { Names: string[]; State: string }[] = JSON.parse(await this.cli('ps', '--all', '--format=json'));
    return Object.fromEntries(all.map(({ Names, State }) => [Names[0], State]));
  }

  /** A task for `nomadWithPodman`, in this store. `flags` are added to `podman run`. */
  task(name: string, script = IDLE, more: Spec = {}, flags: string[] = []): Spec {
    const Env = {
      PODMAN: JSON.stringify({
        command: this.command,
        uid: this.uid,
        run: [...this.#flags, ...flags, IMAGE, 'sh', '-c', script],
      }),
    };
    return dockerTask(name, '', { Driver: 'podman', Config: { note: name }, Env, ...more });
  }
}

async function prepare(host: LabHost): Promise<void> {
  const root = host.file('podman-image');
  mkdirSync(`${root}/bin`, { recursive: true });
  copyFileSync('/bin/busybox', `${root}/bin/busybox`);
  await host.run(['chroot', root, '/bin/busybox', '--install', '/bin']);
  await host.run(['tar', '-C', root, '-cf', `${root}.tar`, '.']);
  chmodSync(`${root}.tar`, 0o644);
  // A rootless Podman must reach the host's folder.
  chmodSync(process.env.LAB_RUN!, 0o711);
  // Podman keeps its locks in the first and a cache in the second. Neither is the machine's to share.
  for (const path of ['/dev/shm', '/var/lib/containers'])
    await host.run(['mount', '--mkdir', '-t', 'tmpfs', 'tmpfs', path]);
}

/** Nomad with a driver named `podman`. It is driver-plugin.js, which makes containers as the real driver does. */
export function nomadWithPodman(host: LabHost, sockets: string[] = [], options?: NomadOptions): Promise<Nomad> {
  const socket = sockets.map((path) => ({ socket_path: `unix://${path}` }));
  const nomad = new Nomad(host, {
    ...options,
    plugins: [{ 'nomad-driver-podman': { config: [socket.length ? { socket } : {}] } }],
  });
  const script = `#!/bin/sh\nexec node ${join(PROJECT, 'test/lab/driver-plugin.js')} podman\n`;
  host.write(`${nomad.dataDir}/plugins/nomad-driver-podman`, script, 0o755);
  return nomad.start();
}
