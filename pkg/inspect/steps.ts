import type { ResourceRef } from '../model/kinds/common.ts';
import { isLive, type Runnable } from '../model/resource.ts';
import { type Step, STEPS } from '../model/step.ts';
import { shortId } from '../model/text.ts';
import { stopOf } from '../plan/stop.ts';
import type { Intent } from '../plan/types.ts';

/** A process is shown by its PID alone. */
export const describeResource = ({ kind, id, detail }: ResourceRef): string =>
  `${kind} ${shortId(id).replace(/^(\d+)@\d+$/, '$1')}: ${detail}`;

/** The steps of one teardown, as `sweep --dry-run` and `explain` print them. */
export function describeSteps({ verdict, resources }: Pick<Intent, 'verdict' | 'resources'>): string[] {
  const tierOf = ({ task }: Runnable): number => stopOf(verdict.stop, task).tier;
  const live = resources.filter(isLive).sort((a, b) => tierOf(a) - tierOf(b));
  const delayMs = live.length > 0 ? (verdict.stop?.delayMs ?? 0) : 0;
  const removals = (steps: readonly Step[]): string[] =>
    steps
      .flatMap((step) => resources.filter((one) => one.step === step))
      .map((one) => `remove ${describeResource(one)}`);
  return [
    ...removals(STEPS.slice(0, STEPS.indexOf('stop'))),
    ...(delayMs > 0 ? [`wait for the shutdown delay of ${delayMs / 1000}s`] : []),
    ...live.map(({ kind, detail, task }) => {
      const { signal = 'its stop signal', timeoutMs } = stopOf(verdict.stop, task);
      return `stop ${kind} ${detail}: ${signal}, then SIGKILL after ${timeoutMs / 1000}s`;
    }),
    ...removals(STEPS.slice(STEPS.indexOf('stop'))),
  ];
}
