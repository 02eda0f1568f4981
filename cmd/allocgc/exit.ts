// How the process is asked to stop, and how it ends.
import { once } from 'node:events';
import { closeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { isatty } from 'node:tty';
import { stderr, stdout } from '../../pkg/host/streams.ts';

const FLUSH_MS = 2000;

const TERMINALS = [0, 1, 2].filter((fd) => isatty(fd));
const stop = new AbortController();

/** From this call on, SIGTERM and SIGINT abort the returned signal, where they would have ended the process at once. */
export function catchSignals(): AbortSignal {
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => stop.abort());
  return stop.signal;
}

/**
 * The work is done and no lock is held, so a result may wait for its reader, such as a pager or a stopped terminal.
 * Logs that go elsewhere get only a moment, and so does everything after a signal.
 */
export async function exit(status: number): Promise<never> {
  const awaited = process.stderr.isTTY ? [stdout, stderr] : [stdout];
  if (!stop.signal.aborted)
    await Promise.race([Promise.all(awaited.map((output) => output.drained())), once(stop.signal, 'abort')]);
  await Promise.race([Promise.all([stdout.drained(), stderr.drained()]), sleep(FLUSH_MS)]);
  // Node restores a terminal's modes as it exits, and aborts if that terminal has been closed meanwhile.
  for (const fd of TERMINALS) if (!isatty(fd)) closeSync(fd);
  // A call that hangs on a dead socket or mount would keep the process alive.
  process.exit(status);
}
