import type { ResourceRef } from '../model/kinds/common.ts';
import { isLive, type Runnable } from '../model/resource.ts';
import { type Step, STEPS } from '../model/step.ts';
import { shortId } from '../model/text.ts';
import { hookOf, stopOf } from '../plan/stop.ts';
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
    ...live.flatMap((one) => {
      const hook = hookOf(one);
      return hook ? `run the ${hook.name} of ${one.kind} ${one.detail}` : [];
    }),
    ...live.map(({ kind, detail, task }) => {
      const { signal = 'its stop signal', timeoutMs } = stopOf(verdict.stop, task);
      const periodMs = verdict.stop?.periodMs;
      const when =
        periodMs === undefined ? `after ${timeoutMs / 1000}s` : `when the shared period of ${periodMs / 1000}s is over`;
      return `stop ${kind} ${detail}: ${signal}, then SIGKILL ${when}`;
    }),
    ...removals(STEPS.slice(STEPS.indexOf('stop'))),
  ];
}
