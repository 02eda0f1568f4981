import fc from 'fast-check';

export interface Played {
  /** What was reached, as "group: name". */
  readonly reached: ReadonlySet<string>;
  readonly violations: readonly string[];
}

export interface Simulation<History = unknown> {
  readonly histories: fc.Arbitrary<History>;
  /** Plays a history, lets the faults stop, and returns whatever the oracle holds against it. */
  play(history: History, trace?: (line: string) => void): Promise<Played>;
}

/** Plays the history of one seed. If it fails, `failure` tells the shortest history that still does. */
export async function simulate(
  seed: number,
  { histories, play }: Simulation,
  shortens = true,
): Promise<Pick<Played, 'reached'> & { failure?: string }> {
  let reached: ReadonlySet<string> | undefined;
  const holds = fc.asyncProperty(histories, async (history) => {
    const played = await play(history);
    reached ??= played.reached;
    return played.violations.length === 0;
  });
  const { counterexample, errorInstance } = await fc.check(holds, {
    seed,
    numRuns: 1,
    unbiased: true,
    endOnFailure: !shortens,
  });
  if (!counterexample) return { reached: reached! };
  if (!reached) throw errorInstance;
  const story: string[] = [];
  const { violations } = await play(
    counterexample[0],
    (line) => story.length < 80 && line !== story.at(-1) && story.push(line),
  );
  return { reached, failure: [...story, ...violations.slice(0, 3)].join('\n') };
}
