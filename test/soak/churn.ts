// What happens to the node during the soak.
import { Plugin, withVolume } from '../lab/csi.ts';
import { IMAGE, startDockerd } from '../lab/docker.ts';
import { serve, SURVIVES, webJob } from '../lab/jobs.ts';
import type { Daemon } from '../lab/lab-host.ts';
import type { Nomad } from '../lab/nomad.ts';
import { sleep, until } from '../lab/wait.ts';

export interface Job {
  name: string;
  port: number;
  volume?: string;
  /** Only Docker's restarts ever disturb it. */
  steady?: boolean;
}

export const JOBS: Job[] = [
  { name: 'steady', port: 8080, steady: true },
  { name: 'keeper', port: 8081, volume: 'shared' },
  { name: 'sharer', port: 8082, volume: 'shared' },
  { name: 'loner', port: 8083, volume: 'own' },
  { name: 'plain', port: 8084 },
  { name: 'other', port: 8085 },
];

/** Each allocation counts up in a file of its own, so that any lost byte shows. */
const COUNT = '(i=0; while :; do i=$((i+1)); echo $i >>/data/$NOMAD_ALLOC_ID; sleep 1; done) &';
const AGAIN = {
  RestartPolicy: { Attempts: 10, Delay: 2e9, Interval: 60e9, Mode: 'delay' },
  Update: { MaxParallel: 0 },
};

export class Churn {
  readonly #nomad: Nomad;
  #dockerd: Daemon;
  #version = 0;
  plugin!: Plugin;
  readonly volumes: string[] = [];
  /** When Docker was being restarted, which ends every container. */
  readonly outages: { from: number; to: number }[] = [];

  constructor(nomad: Nomad, dockerd: Daemon) {
    this.#nomad = nomad;
    this.#dockerd = dockerd;
  }

  async begin(): Promise<void> {
    this.plugin = await Plugin.start(this.#nomad);
    for (const name of ['shared', 'own']) this.volumes.push(await this.plugin.addVolume(name));
    await Promise.all(JOBS.map((job) => this.#deploy(job)));
  }

  readonly events: Record<string, (job: Job) => Promise<unknown>> = {
    update: (job) => this.#deploy(job),
    'failed restore': async (job) => {
      await this.#nomad.failRestore(await this.#serving(job));
      await this.#serving(job);
    },
    'stop and start': async (job) => {
      await this.#nomad.stopJob(job.name, true);
      await until('it has stopped', async () => !(await this.#nomad.host.answer(job.port)));
      await this.#nomad.api('PUT', '/v1/system/gc');
      await this.#deploy(job);
    },
    'client restart': async () => {
      await this.#nomad.client.stop('KILL');
      await sleep(3000);
      await this.#nomad.startClient();
    },
    'server restart': async () => {
      await this.#nomad.servers.get(this.#nomad.host)!.stop('KILL');
      await sleep(3000);
      await this.#nomad.startServer();
      await this.#nomad.leader();
    },
  };

  /** A bridge allocation does not survive this, so each job is then deployed anew, as its operator would. */
  async restartDocker(): Promise<void> {
    const from = Date.now();
    await this.#dockerd.stop('TERM');
    this.#dockerd = await startDockerd(this.#nomad.host);
    await Promise.all(JOBS.map((job) => this.#deploy(job)));
    this.outages.push({ from, to: Date.now() });
  }

  async #deploy(job: Job): Promise<void> {
    const group = { ...SURVIVES, ...AGAIN };
    const task = { Env: { VERSION: String(++this.#version) } };
    const counting = { ...task, Config: { image: IMAGE, command: 'sh', args: ['-c', `${COUNT} ${serve(80)}`] } };
    const before = (await this.#nomad.allocations(job.name)).map(({ ID }) => ID);
    await this.#nomad.submit(
      webJob(job.name, job.port, job.volume ? withVolume(job.volume, counting, group) : { group, task }),
    );
    await this.#serving(job, before);
  }

  /** Waits until the job's port leads to a wanted allocation, and returns that. */
  #serving({ name, port }: Job, except: string[] = []): Promise<string> {
    const find = async () => {
      const id = await this.#nomad.host.answer(port);
      const { DesiredStatus, ClientStatus } = await this.#nomad.allocation(id!);
      return DesiredStatus === 'run' && ClientStatus === 'running' && !except.includes(id!) ? id : undefined;
    };
    return until(`${name} serves`, find, 180);
  }
}
