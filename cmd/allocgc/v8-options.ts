// How the agent and the controller set up V8. docs/performance.md gives the effect of each option.
import { setFlagsFromString } from 'node:v8';
import type { JudgedOwner } from '../../pkg/model/source.ts';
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
  for (const option of ['--no-opt', '--no-parallel-scavenge']) setFlagsFromString(option);
}

/** The directories of ended workloads pile up on a small node too, and they cost a pass almost nothing. */
const makesWork = ({ resources }: JudgedOwner): boolean => resources.some(({ kind }) => !kind.endsWith('directory'));

/** The agent's options follow the size of its passes. Each change is for good. */
export function adaptToPasses(): Listener {
  const hasMemory = (process.constrainedMemory() || Infinity) >= MEMORY_FOR_SPEED;
  let hasPassed = false;
  let mostOwners = 0;
  const changes = new Map<() => boolean, string>([
    // After the first pass, the garbage of the start has gone. `--optimize-for-size` would go on to collect the whole
    // heap after every other pass, which takes a fifth of a small agent's processor time. Limits on growth replace it.
    [
      () => hasPassed && mostOwners < MANY_OWNERS,
      '--no-optimize-for-size --semi-space-growth-factor=1 --heap-growing-percent=20',
    ],
    [
      () => mostOwners >= MANY_OWNERS,
      '--opt --parallel-scavenge --optimize-for-size --semi-space-growth-factor=2 --heap-growing-percent=0',
    ],
    [() => mostOwners >= VERY_MANY_OWNERS && hasMemory, '--no-optimize-for-size'],
  ]);
  return {
    planned({ answers }) {
      mostOwners = Math.max(mostOwners, answers.flatMap(({ judged }) => judged.filter(makesWork)).length);
      for (const [isDue, options] of changes) if (isDue() && changes.delete(isDue)) setFlagsFromString(options);
    },
    passed() {
      hasPassed = true;
    },
  };
}

export const collectLessWhenLarge: Listener = {
  planned({ answers }) {
    if (answers.some(({ judged }) => judged.length >= LARGE_CLUSTER)) setFlagsFromString('--heap-growing-percent=60');
  },
};
