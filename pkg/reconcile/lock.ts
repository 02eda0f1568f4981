import type { Release } from '../model/collector.ts';

/** Does some work under the host-wide lock. */
export type UnderLock = <T>(work: () => Promise<T>) => Promise<T>;

/** The lock is shared within one process: steps that go on in the background keep it past their pass. */
export function sharedLock(acquire: () => Promise<Release>): UnderLock {
  let held: Promise<Release> | undefined;
  let holders = 0;
  return async (work) => {
    holders++;
    let release: Release | undefined;
    try {
      release = await (held ??= acquire());
      return await work();
    } finally {
      if (--holders === 0) {
        held = undefined;
        release?.();
      }
    }
  };
}
