import type { z } from 'zod';
import type { Memos } from '../model/source.ts';

export interface MemoReader<M> {
  /** Throws for a memo that this release cannot read: it may hold a reason not to act. */
  readonly recall: (stored: unknown) => M;
  /** Leaves out the unreadable ones, whose owners will be Unknown. */
  readonly readable: (memos: Memos) => Map<string, M>;
}

export function memoReader<M>(shape: z.ZodType<M>, blank: M): MemoReader<M> {
  // The ledger keeps its objects while its text is the same, and a pass reads each several times.
  const checked = new WeakMap<object, M | undefined>();
  const read = (stored: unknown): M | undefined => {
    if (!(stored instanceof Object)) return shape.safeParse(stored).data;
    if (!checked.has(stored)) checked.set(stored, shape.safeParse(stored).data);
    return checked.get(stored);
  };
  return {
    recall(stored) {
      const memo = stored === undefined ? blank : read(stored);
      if (memo === undefined) throw new Error("this release of allocgc cannot read the ledger's entry for it");
      return memo;
    },
    readable: (memos) =>
      new Map(
        [...memos].flatMap(([id, stored]): [string, M][] => {
          const memo = read(stored);
          return memo === undefined ? [] : [[id, memo]];
        }),
      ),
  };
}
