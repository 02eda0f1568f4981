import { setTimeout as sleep } from 'node:timers/promises';

export { sleep };

/** The emulated machine takes several times as long for everything. */
const SLOWNESS = Number(process.env.LAB_SLOWNESS ?? 1);

/** Retries until `check` gives something truthy, and returns that. */
export async function until<T>(what: string, check: () => Promise<T> | T, seconds = 90): Promise<NonNullable<T>> {
  const end = Date.now() + seconds * SLOWNESS * 1000;
  let last: unknown;
  do {
    const startedAt = Date.now();
    try {
      const result = await check();
      if (result) return result;
      last = result;
    } catch (error) {
      last = error;
    }
    // On the emulated machine, checks must leave most of the processor to what they wait for.
    await sleep(SLOWNESS > 1 ? 1000 + 3 * Math.min(3000, Date.now() - startedAt) : 250);
  } while (Date.now() < end);
  throw new Error(`not within ${seconds * SLOWNESS} s: ${what} (last: ${String(last)})`);
}
