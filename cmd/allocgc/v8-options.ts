// How the agent sets up V8. docs/performance.md gives the effect of each option.
import { setFlagsFromString } from 'node:v8';
import type { Listener } from '../../pkg/reconcile/reconciler.ts';

/** From this many owners on, V8's optimizing compiler saves more processor time than it takes. */
const MANY_OWNERS = 40;

/** Keeps an idle agent small and cheap. Call it before the agent's code is loaded. */
export function favourIdling(): void {
  setFlagsFromString('--optimize-for-size');
  setFlagsFromString('--no-opt');
}

/** Turns the optimizing compiler on, for good, in the first large pass. */
export function optimizeLargePasses(): Listener {
  let isOn = false;
  return {
    planned({ answers }) {
      if (isOn || answers.flatMap(({ judged }) => judged).length < MANY_OWNERS) return;
      isOn = true;
      setFlagsFromString('--opt');
    },
  };
}
