import { randomBytes } from 'node:crypto';
import type { LabHost } from './lab-host.ts';

const ASK = 'while :; do asked=$EPOCHREALTIME; flock "$0" true; echo "$asked $EPOCHREALTIME"; sleep 0.02; done';

/** Takes a lock again and again, as host-local does. The function that it returns ends that, and gives the longest wait. */
export async function watchLock(host: LabHost, path: string): Promise<() => Promise<number>> {
  const daemon = await host.start(`lock-${randomBytes(2).toString('hex')}`, ['bash', '-ec', ASK, path]);
  return async () => {
    await daemon.stop('TERM');
    const waits = [...daemon.log().matchAll(/^([\d.]+) ([\d.]+)$/gm)].map(([, from, to]) => Number(to) - Number(from));
    if (waits.length === 0) throw new Error(`${path} was never taken: ${daemon.log()}`);
    return Math.max(...waits);
  };
}
