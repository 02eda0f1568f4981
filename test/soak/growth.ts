// Whether a process grew during the soak.
import type { Daemon } from '../lab/lab-host.ts';
import { median, rounded, usageOf } from '../lab/usage.ts';

const MOST_GROWTH = 0.1;

export type Sample = ReturnType<typeof usageOf> & { at: number };

/** Undefined once it has exited. */
export function sampleOf(daemon: Daemon): Sample | undefined {
  try {
    return { at: Date.now(), ...usageOf(daemon) };
  } catch {
    return undefined;
  }
}

/** The medians of the second and the last sixth of the samples. The first sixth is the warm-up. */
export function growthOf(who: string, samples: Sample[]) {
  const sixth = Math.ceil(samples.length / 6);
  return (['residentMB', 'descriptors'] as const).map((what) => {
    const values = samples.map((one) => one[what]);
    const [warm, last] = [values.slice(sixth, 2 * sixth), values.slice(-sixth)].map((some) => median(some) ?? NaN);
    const grew = !(last < warm * (1 + MOST_GROWTH));
    return { who, what, warm: rounded(warm), last: rounded(last), most: rounded(Math.max(...values)), grew };
  });
}
