import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import type { Kubernetes } from '../../lab/kubernetes.ts';
import { sleep, until } from '../../lab/wait.ts';
import { parseNotes, type Placed, type Pod } from './history.ts';
import { manifestOf, type Workload } from './workload.ts';

/** A series of pods that use the same port and volumes. */
export type Slot = Omit<Workload, 'number'>;

/** Creates and deletes the churn's pods, and remembers when. */
export class Pods {
  readonly #cluster: Kubernetes;
  readonly #notes: string;
  readonly #placed: Placed[] = [];
  #count = 0;

  constructor(cluster: Kubernetes) {
    this.#cluster = cluster;
    this.#notes = cluster.host.file('notes');
    mkdirSync(this.#notes);
  }

  /** Has the checks protect a pod that was placed in another way. */
  adopt(name: string, uid: string): void {
    this.#placed.push({ name, uid, number: this.#count++, port: 0, claims: [], from: 0 });
  }

  async create(slot: Slot, beforehand?: (name: string) => void): Promise<Placed> {
    const [number, from] = [this.#count++, Date.now()];
    const name = `${slot.name}-${number}`;
    beforehand?.(name);
    const uid = await this.#cluster.place(manifestOf({ ...slot, name, number }, this.#notes));
    const placed = { name, uid, number, port: slot.port, claims: slot.volumes.map((one) => one.name), from };
    this.#placed.push(placed);
    return placed;
  }

  async answers({ name, port }: Placed): Promise<void> {
    await until(`pod ${name} starts`, () => existsSync(`${this.#notes}/${name}`), 360);
    await until(
      `pod ${name} answers`,
      async () => (await this.#cluster.host.answer(port)) === name || sleep(1000),
      120,
    );
  }

  async delete(pod: Placed, ...flags: string[]): Promise<void> {
    pod.deletedAt ??= Date.now();
    await this.#cluster.kubectl('delete', 'pod', pod.name, '--ignore-not-found', ...flags);
  }

  all(): Pod[] {
    return this.#placed.map((pod) => {
      const path = `${this.#notes}/${pod.name}`;
      return { ...pod, notes: existsSync(path) ? parseNotes(readFileSync(path, 'utf8')) : [] };
    });
  }
}
