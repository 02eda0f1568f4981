// Two controllers, each beside a server. The first is only ever frozen, so that it lives long enough to show growth.
import type { Agent } from '../lab/allocgc.ts';
import { startController } from '../lab/controller.ts';
import { until } from '../lab/wait.ts';
import { addressOf, type Cluster } from './cluster.ts';
import type { Replica } from './fleet-checks.ts';

const FLAGS = '--reporter nomad --mode enforce --grace 20s --interval 10s --lease-duration 30s'.split(' ');

export class Controllers {
  readonly #cluster: Cluster;
  readonly #running: Agent[] = [];
  readonly #cuts: number[][] = [[], []];

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  get lasting(): Agent {
    return this.#running[0];
  }

  async begin(): Promise<void> {
    await this.#start(0);
    await this.#leads(0);
    await this.#start(1);
  }

  /** Freezes the first until the second leads. */
  async freezeLeader(): Promise<void> {
    if (await this.#running[1].metric('controller_leader')) return;
    await this.lasting.daemon.signal('STOP');
    this.#cuts[0].push(Date.now());
    await this.#leads(1).finally(() => this.lasting.daemon.signal('CONT'));
  }

  /** Kills the second while it leads, and starts it again once the first leads. */
  async killLeader(): Promise<void> {
    await this.freezeLeader();
    await this.#running[1].daemon.stop('KILL');
    this.#cuts[1].push(Date.now());
    await this.#leads(0).finally(() => this.#start(1));
  }

  records(): Replica[] {
    return this.#running.map(({ daemon }, i) => ({
      host: daemon.host.name,
      cuts: this.#cuts[i],
      // A kill can cut a line short.
      log: daemon
        .log()
        .split('\n')
        .flatMap((line) => {
          try {
            return [JSON.parse(line)];
          } catch {
            return [];
          }
        }),
    }));
  }

  async #start(i: number): Promise<void> {
    const host = this.#cluster.nomad.serverHosts[i];
    const env = { NOMAD_ADDR: addressOf(host), CONSUL_HTTP_ADDR: this.#cluster.consul.address };
    this.#running[i] = await startController(host, FLAGS, { env });
  }

  #leads(i: number): Promise<unknown> {
    return until(`controller ${i + 1} leads`, () => this.#running[i].metric('controller_leader'));
  }
}
