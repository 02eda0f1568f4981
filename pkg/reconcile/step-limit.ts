import type { Deadline } from '../model/clock.ts';
import { messageOf } from '../model/verdict.ts';

/** What ends one step: its deadline, or a reason to leave the rest of it to a later pass. */
export interface StepLimit extends Deadline {
  /** From now on nothing of the step starts. What has started may finish. Throws. */
  readonly postpone: (why: string) => never;
  isPostponed(): boolean;
  /** Whether this error only means that the step was postponed, which is not a failure. */
  explains(error: unknown): boolean;
}

/** Makes `signal.throwIfAborted()` also run this check. */
export function checkAlso(signal: AbortSignal, check: () => void): void {
  const checkAborted = signal.throwIfAborted.bind(signal);
  signal.throwIfAborted = (): void => {
    checkAborted();
    check();
  };
}

/**
 * Safety rule 9. Collectors call `throwIfAborted` before each change, so that is where the operator's commands are
 * read. No timer or watch could be as prompt, since a command in another process has returned once it is on disk.
 */
export function stepLimit(limit: Deadline, isPermitted: () => boolean): StepLimit {
  let postponed: Error | undefined;
  const postpone = (why: string): never => {
    throw (postponed ??= new Error(why));
  };
  checkAlso(limit.signal, () => {
    if (postponed ?? !isPermitted()) postpone('an operator has stopped this step');
  });
  return {
    ...limit,
    postpone,
    isPostponed: () => postponed !== undefined,
    explains: (error) => postponed !== undefined && messageOf(error).includes(postponed.message),
  };
}
