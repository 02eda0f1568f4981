// What happens to the node during the soak.
import { readFileSync } from 'node:fs';
import { consulService } from '../lab/consul.ts';
import { Plugin, withVolume } from '../lab/csi.ts';
import { IMAGE, startDockerd } from '../lab/docker.ts';
import { serve, webJob } from '../lab/jobs.ts';
import type { Allocation, Nomad } from '../lab/nomad.ts';
import { sleep, until } from '../lab/wait.ts';
import { type Cluster, NATIVE } from './cluster.ts';

export interface Job {
  name: string;
  port: number;
  /** A group's services all have one provider. */
  provider: 'consul' | 'nomad';
  volume?: string;
  /** It is on the network with native nftables rules, and not on Nomad's bridge. */
  native?: boolean;
  /** Only Docker's restarts ever disturb it. */
  steady?: boolean;
}

export const JOBS: Job[] = [
  { name: 'steady', port: 8080, provider: 'nomad', steady: true },
  { name: 'native', port: 8085, provider: 'consul', native: true },
  { name: 'keeper', port: 8081, provider: 'consul', volume: 'shared' },
  { name: 'loner', port: 8083, provider: 'consul', volume: 'own' },
  { name: 'sharer', port: 8082, provider: 'nomad', volume: 'shared', native: true },
  { name: 'plain', port: 8084, provider: 'nomad' },
  { name: 'anchor', port: 8086, provider: 'consul', native: true, steady: true },
];

/** Each allocation counts up in a file of its own, so that any lost byte shows. */
const COUNT = '(i=0; while :; do i=$((i+1)); echo $i >>/data/$NOMAD_ALLOC_ID; sleep 3; done) &';
const AGAIN = {
  RestartPolicy: { Attempts: 10, Delay: 2e9, Interval: 60e9, Mode: 'delay' },
  Update: { MaxParallel: 0 },
};

export class Churn {
  readonly #cluster: Cluster;
  readonly #nomad: Nomad;
  #version = 0;
  #orphans = 0;
  readonly volumes: string[] = [];
  /** When Docker was being restarted, which ends every container. */
  readonly outages: { from: number; to: number }[] = [];
  /** When the soak itself broke an allocation that the servers still wanted. */
  readonly broken = new Map<string, number>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    this.#nomad = cluster.nomad;
  }

  async begin(): Promise<void> {
    const plugin = await Plugin.start(this.#nomad);
    for (const name of ['shared', 'own', 'spare']) this.volumes.push(await plugin.addVolume(name));
    await Promise.all(JOBS.map((job) => this.update(job)));
  }

  async update(job: Job): Promise<void> {
    const { name, port, provider, volume, native } = job;
    const group = { ...AGAIN, Services: [consulService('web', { Provider: provider })] };
    const task = { Env: { VERSION: String(++this.#version) } };
    const counting = { ...task, Config: { image: IMAGE, command: 'sh', args: ['-c', `${COUNT} ${serve(80)}`] } };
    const options = volume ? withVolume(volume, counting, group) : { group, task };
    const before = (await this.#nomad.allocations(name)).map(({ ID }) => ID);
    await this.#nomad.submit(webJob(name, port, { ...options, network: native ? `cni/${NATIVE.name}` : 'bridge' }));
    const id = await this.serving(job, before);
    if (provider === 'consul') await this.#addSidecar(id);
  }

  /** `meanwhile` comes while the leak waits for its removal. */
  async failRestore(job: Job, meanwhile?: () => Promise<unknown>): Promise<void> {
    const id = await this.serving(job);
    this.broken.set(id, Date.now());
    await this.#nomad.failRestore(id);
    await meanwhile?.();
    await this.serving(job, [id]);
  }

  async stopAndStart(job: Job): Promise<void> {
    await this.#stop(job, await this.serving(job));
    await until('it has stopped', async () => !(await this.#nomad.host.answer(job.port)));
    await this.#cluster.collectGarbage();
    await this.update(job);
  }

  async restartClient(): Promise<void> {
    await this.#nomad.client.stop('KILL');
    await sleep(3000);
    await this.#nomad.startClient();
  }

  /** A job is stopped while the client is down, and the client returns with a state from before that job. It runs on. */
  async orphan(): Promise<void> {
    const nomad = this.#nomad;
    const isOdd = ++this.#orphans % 2 === 1;
    const job: Job = {
      name: 'stray',
      port: 8090,
      provider: 'consul',
      volume: isOdd ? 'spare' : 'shared',
      native: !isOdd,
    };
    const state = () => readFileSync(`${nomad.dataDir}/client/state.db`);
    const older = await until('the client is not writing its state', async () => {
      const copy = state();
      await sleep(1000);
      return copy.equals(state()) ? copy : undefined;
    });
    await this.update(job);
    const id = await this.serving(job);
    await nomad.loseClientState(() => this.#stop(job, id), older);
    const containers = () => nomad.host.run(['docker', 'ps', '--quiet', '--filter', `name=${id}`]);
    await until(`the orphan ${id} is stopped`, async () => (await containers()) === '');
  }

  /** A bridge allocation does not survive this, so each job is then deployed anew, as its operator would. */
  async restartDocker(): Promise<void> {
    const outage = { from: Date.now(), to: Infinity };
    this.outages.push(outage);
    try {
      await this.#cluster.dockerd.stop('TERM');
      this.#cluster.dockerd = await startDockerd(this.#nomad.host);
      await Promise.all(JOBS.map((job) => this.update(job)));
    } finally {
      outage.to = Date.now();
    }
  }

  /** Waits until the job's port leads to a wanted allocation, and returns that. */
  serving({ name, port }: Job, except: string[] = []): Promise<string> {
    return until(`${name} serves`, async () => {
      const id = await this.#nomad.host.answer(port);
      if (!id || except.includes(id)) return undefined;
      const found = (await this.#nomad.allocations(name)).find(({ ID }) => ID === id);
      return found?.DesiredStatus === 'run' && found.ClientStatus === 'running' ? id : undefined;
    });
  }

  async #stop({ name }: Job, id: string): Promise<void> {
    await this.#nomad.stopJob(name, true);
    const isWanted = ({ ID, DesiredStatus }: Allocation) => ID === id && DesiredStatus === 'run';
    await until('the servers give it up', async () => !(await this.#nomad.allocations(name)).some(isWanted));
  }

  /** The lab has no Envoy, so this registers a sidecar as Nomad would. It has no parent, so Nomad never removes it. */
  async #addSidecar(id: string): Promise<void> {
    const sidecar = {
      ID: `_nomad-task-${id}-group-web-api-http-sidecar-proxy`,
      Name: 'api-sidecar-proxy',
      Kind: 'connect-proxy',
      Port: 21000,
      Proxy: { DestinationServiceName: 'api' },
    };
    const register = () => this.#cluster.consul.api('PUT', '/v1/agent/service/register', sidecar);
    await until('the sidecar is registered', () => register().then(() => true));
  }
}
