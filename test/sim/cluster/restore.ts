import type { Cluster } from './cluster.ts';
import type { Replica } from './replica.ts';
import type { Allocation } from './servers.ts';

/**
 * The allocations that the servers lost when they went back to a backup. Once the index has caught up, their clients may
 * learn of it and stop them, or may not. They do here if the index caught up before the leader could see it lower. The
 * other case is among the limits in docs/safety.md: no answer of the servers shows it.
 */
export class Restore {
  readonly #cluster: Cluster;
  readonly #lost: readonly Allocation[];
  readonly #indexBefore: number;
  readonly #seenBy = new Set<Replica | undefined>();
  #isInLedger = false;
  #areStopped = false;

  /** Call it before the state is replaced. */
  constructor(cluster: Cluster, lost: readonly Allocation[]) {
    this.#cluster = cluster;
    this.#lost = lost;
    this.#indexBefore = cluster.servers.state.allocationsIndex;
  }

  get #isBehind(): boolean {
    return this.#cluster.servers.state.allocationsIndex < this.#indexBefore;
  }

  /** Their clients know no better, and register them again when a task restarts. */
  registerAgain(): void {
    for (const one of this.#lost) {
      if (!one.inConsul) this.#cluster.servers.register(one);
      if (!this.#areStopped) this.#cluster.serving.add(one);
    }
  }

  /** A lookup follows the reading of the index. */
  lookingUp(replica: Replica): void {
    if (this.#isBehind) this.#seenBy.add(replica);
  }

  planned(): void {
    this.#isInLedger ||= this.#isBehind || this.#seenBy.has(this.#cluster.leader);
    if (this.#isInLedger || this.#areStopped) return;
    this.#areStopped = true;
    this.#cluster.reached.add('event: restore that no leader saw');
    for (const one of this.#lost) this.#cluster.serving.delete(one);
  }
}
