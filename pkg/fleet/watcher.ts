import type { Clock } from '../model/clock.ts';

/** Is called after the first read and after each change, and with the error after each failure. */
export type Watcher = (trouble?: unknown) => void;

/** A watch goes on until `stop`, and starts again after any failure. */
export interface Following {
  readonly clock: Clock;
  readonly changed: Watcher;
  readonly stop: AbortSignal;
}

/** Two watches as one. It has trouble while either has, and is silent until both have been read. */
export function inTwo({ changed, ...rest }: Following): [Following, Following] {
  const troubles = new Map<number, unknown>();
  const part = (n: number): Following => ({
    ...rest,
    changed(error) {
      troubles.set(n, error);
      const trouble = troubles.get(0) ?? troubles.get(1);
      if (trouble !== undefined || troubles.size === 2) changed(trouble);
    },
  });
  return [part(0), part(1)];
}
