import { type Clock, pause } from '../model/clock.ts';
import { messageOf } from '../model/verdict.ts';

/** Runs a check again and again, until `stop`. Of several failures in a row, only the first is told. */
export async function repeat(
  clock: Clock,
  everyMs: number,
  check: () => Promise<void>,
  failed: (message: string) => void,
  stop: AbortSignal,
): Promise<void> {
  for (let last: unknown; !stop.aborted; await pause(clock, everyMs)) {
    const error = await check().catch(messageOf);
    if (error && !last) failed(error);
    last = error;
  }
}
