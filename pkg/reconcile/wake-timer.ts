import type { Clock } from '../model/clock.ts';

/** Leaves the host lock free for a moment, even while there is work. */
export const MIN_SLEEP_MS = 50;

/** The loop's sleep. `wake` only ever shortens it, and a call during a pass counts for the next sleep. */
export class WakeTimer {
  readonly #clock: Clock;
  readonly #onWake: ((dueAt: number) => void) | undefined;
  #dueAt = Infinity;
  #sleeper: { wake: () => void; cancel?: () => void } | undefined;

  /** @param onRing is told of each call of `wake` at once, also during a pass */
  constructor(clock: Clock, onWake?: (dueAt: number) => void) {
    this.#clock = clock;
    this.#onWake = onWake;
  }

  wake(ms: number): void {
    this.#onWake?.(this.#clock.monotonic() + ms);
    this.shorten(ms);
  }

  /** Shortens the sleep without calling `onWake`. */
  shorten(ms: number): void {
    const now = this.#clock.monotonic();
    this.#dueAt = Math.min(this.#dueAt, now + ms);
    if (!this.#sleeper) return;
    this.#sleeper.cancel?.();
    this.#sleeper.cancel = this.#clock.after(Math.max(0, this.#dueAt - now), this.#sleeper.wake);
  }

  async sleep(ms: number): Promise<void> {
    await new Promise<void>((wake) => {
      this.#sleeper = { wake };
      this.shorten(ms);
    });
    this.#sleeper = undefined;
    this.#dueAt = Infinity;
  }
}
