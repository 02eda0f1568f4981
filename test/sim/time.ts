import { setImmediate } from 'node:timers/promises';

/** Resolves when no promise has anything left to do. That is much quicker than a turn of the event loop. */
const drain = () => new Promise((resolve) => process.nextTick(resolve));

interface Timer {
  at: number;
  fire?: () => void;
}

/** Virtual time. Timers fire in order, and everything that they set going runs before the next one does. */
export class Time {
  now = 0;
  /** Soonest last. */
  readonly #timers: Timer[] = [];

  after(ms: number, fire: () => void): () => void {
    const timer: Timer = { at: this.now + Math.max(0, Math.ceil(ms)), fire };
    let index = this.#timers.length;
    while (index > 0 && this.#timers[index - 1].at <= timer.at) index--;
    this.#timers.splice(index, 0, timer);
    return () => (timer.fire = undefined);
  }

  /** Ends the history early: no timer that is set now will fire. */
  halt(): void {
    this.#timers.length = 0;
  }

  /** Lets `ms` go by, or less once `done` holds. Returns whether it does. */
  async run(ms: number, done: () => boolean = () => false): Promise<boolean> {
    const end = this.now + ms;
    await setImmediate();
    while (!done() && this.#timers.length > 0 && this.#timers.at(-1)!.at <= end) {
      const { at, fire } = this.#timers.pop()!;
      if (!fire) continue;
      this.now = at;
      fire();
      await drain();
    }
    if (done()) return true;
    this.now = end;
    return false;
  }
}

/** A small seeded generator (mulberry32) of numbers in [0, 1). */
export function seeded(seed: number): () => number {
  let state = seed | 0;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

/** A lock that passes to its waiters in turn. */
export class Mutex {
  held = false;
  readonly #waiting: (() => void)[] = [];

  take(then: () => void): void {
    if (this.held) this.#waiting.push(then);
    else {
      this.held = true;
      then();
    }
  }

  release(): void {
    this.held = false;
    const next = this.#waiting.shift();
    if (next) this.take(next);
  }
}
