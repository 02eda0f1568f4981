import { setTimeout as sleep } from 'node:timers/promises';

export { sleep };

/** Retries until `check` gives something truthy, and returns that. */
export async function until<T>(what: string, check: () => Promise<T> | T, seconds = 90): Promise<NonNullable<T>> {
  const end = Date.now() + seconds * 1000;
  let last: unknown;
  do {
    try {
      const result = await check();
      if (result) return result;
      last = result;
    } catch (error) {
      last = error;
    }
    await sleep(250);
  } while (Date.now() < end);
  throw new Error(`not within ${seconds} s: ${what} (last: ${String(last)})`);
}
