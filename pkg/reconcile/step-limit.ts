import type { Deadline } from '../model/clock.ts';

/** What ends one step: its deadline, or a reason to leave the rest of it to a later pass. */
export interface StepLimit extends Deadline {
  /** From now on nothing of the step starts. What has started may finish. Throws. */
  postpone(why: string): never;
  /** What a postponed step has left undone is no failure. */
  isPostponed(): boolean;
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
  const checkDeadline = limit.signal.throwIfAborted.bind(limit.signal);
  limit.signal.throwIfAborted = (): void => {
    checkDeadline();
    if (postponed ?? !isPermitted()) postpone('an operator has stopped this step');
  };
  return { ...limit, postpone, isPostponed: () => postponed !== undefined };
}
