/** `expired`: the store no longer has the changes that a watch asked for. */
export type Refusal = 'conflict' | 'not-found' | 'expired' | 'other';

/** The store answered, and did not do it. After any other error, a write may or may not have happened. */
export class Refused extends Error {
  readonly refusal: Refusal;

  constructor(refusal: Refusal, message: string) {
    super(message);
    this.refusal = refusal;
  }
}

export const isRefusal = (error: unknown, ...refusals: Refusal[]): boolean =>
  error instanceof Refused && refusals.includes(error.refusal);

const TRIES = 8;

/** Repeats a read and a compare-and-set while someone else writes first. */
export async function untilNoConflict<T>(change: () => Promise<T>): Promise<T> {
  for (let tried = 1; ; tried++) {
    try {
      return await change();
    } catch (error) {
      if (tried === TRIES || !isRefusal(error, 'conflict')) throw error;
    }
  }
}
