import type { Release } from '../model/collector.ts';

/** The host-wide lock, shared within one process: steps that go on in the background keep it past their pass. */
export class SharedLock {
  readonly #acquire: () => Promise<Release>;
  #held: Promise<Release> | undefined;
  #holders = 0;

  constructor(acquire: () => Promise<Release>) {
    this.#acquire = acquire;
  }

  async during<T>(work: () => Promise<T>): Promise<T> {
    this.#holders++;
    let release: Release | undefined;
    try {
      release = await (this.#held ??= this.#acquire());
      return await work();
    } finally {
      if (--this.#holders === 0) {
        this.#held = undefined;
        release?.();
      }
    }
  }
}
