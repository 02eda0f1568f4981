import { IMAGE, startDocker } from './docker.ts';
import type { Daemon, LabHost } from './lab-host.ts';
import type { Lab } from './lab.ts';
import { until } from './wait.ts';

/** Managers that serve Docker's API on port 2375 and run no tasks, and one worker. */
export class Swarm {
  readonly managers: LabHost[] = [];
  readonly engines = new Map<LabHost, Daemon>();
  worker!: LabHost;
  nodeId = '';

  /** @param flags for each manager's dockerd, in place of plain TCP */
  static async start(lab: Lab, managers = 1, flags?: (host: LabHost) => Promise<string[]>): Promise<Swarm> {
    const swarm = new Swarm();
    for (let i = 0; i < managers; i++) {
      const host = await lab.host();
      const listen = (await flags?.(host)) ?? ['--tls=false', '-H', `tcp://${host.ip}:2375`];
      swarm.engines.set(host, await startDocker(host, ['-H', 'unix:///run/docker.sock', ...listen]));
      const own = ['--advertise-addr', host.ip, '--availability', 'drain'];
      await host.run([
        'docker',
        'swarm',
        ...(i === 0 ? ['init', ...own] : ['join', ...own, ...(await swarm.#invitation('manager'))]),
      ]);
      swarm.managers.push(host);
    }
    return swarm;
  }

  async #invitation(role: string): Promise<string[]> {
    return [
      '--token',
      (await this.docker('swarm', 'join-token', '--quiet', role)).trim(),
      `${this.managers[0].ip}:2377`,
    ];
  }

  async addWorker(lab: Lab): Promise<LabHost> {
    this.worker = await lab.host();
    await startDocker(this.worker);
    await this.worker.run(['docker', 'swarm', 'join', ...(await this.#invitation('worker'))]);
    this.nodeId = (await this.worker.run(['docker', 'info', '--format', '{{.Swarm.NodeID}}'])).trim();
    this.worker.env.ALLOCGC_SWARM_MANAGER = this.managers.map(({ ip }) => `tcp://${ip}:2375`).join();
    return this.worker;
  }

  /** Runs the docker command on a manager whose engine is up. */
  docker(...args: string[]): Promise<string> {
    return this.managers.find((host) => this.engines.has(host))!.run(['docker', ...args]);
  }

  async leader(): Promise<LabHost> {
    return until('the managers have a leader', async () => {
      const lines = await this.docker('node', 'ls', '--format', '{{.Hostname}} {{.ManagerStatus}}');
      return this.managers.find((host) => this.engines.has(host) && lines.includes(`${host.name} Leader`));
    });
  }

  async kill(manager: LabHost): Promise<void> {
    await this.engines.get(manager)!.stop('KILL');
    this.engines.delete(manager);
  }

  /** The kernel has no IPVS, so services do without a virtual address. */
  async createService(name: string, flags: string[] = [], command: string[] = []): Promise<void> {
    const fixed = ['--detach', '--no-resolve-image', '--endpoint-mode', 'dnsrr', '--stop-grace-period', '2s'];
    await this.docker('service', 'create', '--name', name, ...fixed, ...flags, IMAGE, ...command);
  }

  /** The state of each container on the worker, by its task's ID, or else by its name. */
  async containers(): Promise<Record<string, string>> {
    const lines = await this.worker.run(['docker', 'ps', '--all', '--format', '{{.Names}} {{.State}}']);
    return Object.fromEntries(
      lines
        .split('\n')
        .filter(Boolean)
        .map((line) => line.replace(/^\S*\./, '').split(' ')),
    );
  }

  /** The worker keeps the managers' API, and loses its session with them. */
  async cutOff(): Promise<void> {
    await this.worker.run(['iptables', '-I', 'OUTPUT', '-p', 'tcp', '--dport', '2377', '-j', 'DROP']);
    await this.worker.run(['iptables', '-I', 'INPUT', '-p', 'tcp', '--sport', '2377', '-j', 'DROP']);
  }
}
