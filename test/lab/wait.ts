import { setTimeout as sleep } from 'node:timers/promises';

export { sleep };

/** The emulated machine takes several times as long for everything. */
const SLOWNESS = Number(process.env.LAB_SLOWNESS ?? 1);

/** Retries until `check` gives something truthy, and returns that. */
export async function until<T>(what: string, check: () => Promise<T> | T, seconds = 90): Promise<NonNullable<T>> {
  const end = Date.now() + seconds * SLOWNESS * 1000;
  let last: unknown;
  do {
    try {
      const result = await check();
      if (result) return result;
      last = result;
    } catch (error) {
      last = error;
    }
    await sleep(250 * SLOWNESS);
  } while (Date.now() < end);
  throw new Error(`not within ${seconds * SLOWNESS} s: ${what} (last: ${String(last)})`);
}
