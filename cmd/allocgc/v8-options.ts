// How the agent and the controller set up V8. docs/performance.md gives the effect of each option.
import { setFlagsFromString } from 'node:v8';
import type { Listener } from '../../pkg/reconcile/reconciler.ts';

/** From this many owners on, V8's optimizing compiler saves more processor time than it takes. */
const MANY_OWNERS = 40;
/** From this many on, keeping the heap small takes over a third of a pass. Not doing so takes up to half as much memory again. */
const VERY_MANY_OWNERS = 300;
const MEMORY_FOR_SPEED = 512 * 2 ** 20;
/** From this many on, collecting garbage as often as `--optimize-for-size` does would double the time of the controller's pass. */
const LARGE_CLUSTER = 30_000;

/** Otherwise V8 lets the garbage of many passes pile up, to several times what the program keeps. */
export const keepHeapSmall = (): void => setFlagsFromString('--optimize-for-size');

/** Keeps an idle agent small and cheap. Call it before the agent's code is loaded. */
export function favourIdling(): void {
  keepHeapSmall();
  setFlagsFromString('--no-opt');
}

/** Changes each option for good, in the first pass that is large enough for it. */
export function optimizeLargePasses(): Listener {
  const hasMemory = (process.constrainedMemory() || Infinity) >= MEMORY_FOR_SPEED;
  const left = new Map([
    ['--opt', MANY_OWNERS],
    ...(hasMemory ? [['--no-optimize-for-size', VERY_MANY_OWNERS] as const] : []),
  ]);
  return {
    planned({ answers }) {
      const owners = answers.reduce((sum, { judged }) => sum + judged.length, 0);
      for (const [option, least] of left) if (owners >= least && left.delete(option)) setFlagsFromString(option);
    },
  };
}

export const collectLessWhenLarge: Listener = {
  planned({ answers }) {
    if (answers.some(({ judged }) => judged.length >= LARGE_CLUSTER)) setFlagsFromString('--heap-growing-percent=60');
  },
};
