// What happens to the node: pods come and go in several series at once, while one disturbance follows another.
import { randomInt } from 'node:crypto';
import { readdirSync, rmSync } from 'node:fs';
import { type Kubernetes, pluginCalls } from '../../lab/kubernetes.ts';
import { sleep, until } from '../../lab/wait.ts';
import type { Outage } from './history.ts';
import { Pods, type Slot } from './pods.ts';
import { seededVolume, type Volume } from './volumes.ts';

export const PORTS = [8080, 8081, 8082, 8083, 8084, 8085];
const PAUSE_SECONDS = 20;
export const pauseImage = (registry: string) => `${registry}/pause:${PAUSE_SECONDS}`;
const slowImage = (registry: string) => `${registry}/workload:10`;

export class Churn {
  readonly pods: Pods;
  readonly volumes: Volume[] = [];
  readonly outages: Outage[] = [];
  readonly played: Record<string, number> = {};
  /** The volumes that the kubelet was made to forget. */
  readonly forgotten: string[] = [];
  readonly #cluster: Kubernetes;
  readonly #registry: string;
  #slots: Slot[] = [];
  #endAt = 0;

  constructor(cluster: Kubernetes, registry: string) {
    this.#cluster = cluster;
    this.#registry = registry;
    this.pods = new Pods(cluster);
  }

  /** Starts the plugin, and one pod that stays for the whole run. Some series share its volumes. */
  async begin(): Promise<void> {
    this.pods.adopt('plugin', await this.#cluster.startPlugin());
    const [sharedFiles, sharedDisk] = await this.#addVolumes('shared');
    const [ownFiles, ownDisk] = await this.#addVolumes('own');
    await this.pods.answers(
      await this.pods.create({ name: 'steady', port: PORTS[0], volumes: [sharedFiles, sharedDisk] }),
    );
    this.#slots = [
      { name: 'file', port: PORTS[1], volumes: [ownFiles] },
      { name: 'block', port: PORTS[2], volumes: [ownDisk] },
      { name: 'sharer', port: PORTS[3], volumes: [sharedFiles, sharedDisk] },
      { name: 'puller', port: PORTS[4], volumes: [], image: slowImage(this.#registry) },
    ];
  }

  /** Returns what went wrong. That ends the run early. */
  async play(minutes: number): Promise<string[]> {
    this.#endAt = Date.now() + minutes * 60_000;
    const failures: string[] = [];
    const fail = (error: unknown) => {
      failures.push(String(error));
      this.#endAt = 0;
    };
    await Promise.all([this.#disturb(), ...this.#slots.map((slot) => this.#cycle(slot))].map((one) => one.catch(fail)));
    return failures;
  }

  async #addVolumes(stem: string): Promise<Volume[]> {
    const pair = [
      await seededVolume(this.#cluster, `${stem}files`, false),
      await seededVolume(this.#cluster, `${stem}disk`, true),
    ];
    this.volumes.push(...pair);
    return pair;
  }

  #count(what: string): void {
    this.played[what] = (this.played[what] ?? 0) + 1;
  }

  async #cycle(slot: Slot): Promise<void> {
    while (Date.now() < this.#endAt) {
      const pod = await this.pods.create(slot);
      const [early, forced] = [randomInt(5) === 0, randomInt(2) === 0];
      if (!early) await this.pods.answers(pod);
      await sleep(early ? randomInt(4000) : randomInt(3000, 12_000));
      await this.pods.delete(pod, forced ? '--force' : '--timeout=6m');
      this.#count(`${forced ? 'forced' : 'graceful'} deletion${early ? ' soon after creation' : ''}`);
      // After a long pause, the kubelet has unstaged the volume, and stages it again.
      await sleep(randomInt(2) * randomInt(8000));
    }
  }

  async #disturb(): Promise<void> {
    const events: [string, () => Promise<unknown>][] = [
      ['kubelet killed before it unstages', () => this.#forgetVolumes()],
      ['CNI fails to add and to delete', () => this.#breakNetwork()],
      ['containerd killed during a pull', () => this.#duringPull(() => this.#restart('containerd', 'KILL'))],
      ['kubelet stopped', () => this.#restart('kubelet', 'TERM')],
      ['containerd stopped', () => this.#restart('containerd', 'TERM')],
      ['slow pull', () => this.#duringPull()],
      ['kubelet killed', () => this.#restart('kubelet', 'KILL')],
      ['containerd killed', () => this.#restart('containerd', 'KILL')],
      ['kubelet killed during a pull', () => this.#duringPull(() => this.#restart('kubelet', 'KILL'))],
    ];
    for (let n = 0; Date.now() < this.#endAt; n++) {
      const [name, event] = events[n % events.length];
      console.log(`${new Date().toISOString()} ${name}`);
      await event();
      this.#count(name);
      await sleep(randomInt(12_000, 24_000));
    }
  }

  async #restart(of: Outage['of'], signal: string, meanwhile?: () => void): Promise<void> {
    const from = Date.now();
    await this.#cluster[of].stop(signal);
    meanwhile?.();
    await sleep(randomInt(500, 10_000));
    await (of === 'kubelet' ? this.#cluster.startKubelet() : this.#cluster.startContainerd());
    this.outages.push({ of, from, to: Date.now() });
  }

  /** Removes the pause image, and acts once a new sandbox is waiting for it. Returns when that pull may have ended. */
  async #duringPull(act?: () => Promise<void>): Promise<void> {
    const { host } = this.#cluster;
    const networks = () => readdirSync(host.at('/var/lib/cni/results'));
    await host.run(['ctr', '-n', 'k8s.io', 'images', 'remove', pauseImage(this.#registry)]);
    const before = new Set(networks());
    await until('a pod starts', () => Date.now() > this.#endAt || networks().some((one) => !before.has(one)), 360);
    await sleep(2000);
    await act?.();
    await sleep(PAUSE_SECONDS * 1000);
  }

  /** containerd then drops the sandbox with its lease and rules, and these take the port from the pod's next sandbox. */
  async #breakNetwork(): Promise<void> {
    const { host } = this.#cluster;
    const slot = { name: 'broken', port: PORTS[5], volumes: [] };
    const pod = await this.pods.create(slot, (name) => host.write(host.file(`fail-${name}`), ''));
    await this.pods.answers(pod);
    await this.pods.delete(pod, '--timeout=6m');
  }

  /** A new kubelet finds volumes only in the pods' directories, so it never unstages these two. */
  async #forgetVolumes(): Promise<void> {
    const { host } = this.#cluster;
    const volumes = await this.#addVolumes(`lost${this.forgotten.length}`);
    const handles = volumes.map(({ name }) => `ext-${name}`);
    const pod = await this.pods.create({ name: 'lost', port: PORTS[5], volumes });
    await this.pods.answers(pod);
    const hang = { method: 'NodeUnstageVolume', volumeId: handles, does: 'hang' };
    const fault = host.write(host.file('csi/fault.json'), JSON.stringify(hang));
    await this.pods.delete(pod, '--force');
    const isAsked = (handle: string) =>
      pluginCalls(host).some(({ method, volumeId }) => method === hang.method && volumeId === handle);
    await until('the kubelet begins to unstage', () => handles.every(isAsked));
    await this.#restart('kubelet', 'KILL', () => rmSync(fault));
    this.forgotten.push(...handles);
  }
}
