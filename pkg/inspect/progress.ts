import { clearLine, cursorTo, type Direction } from 'node:readline';
import { Writable } from 'node:stream';
import ora from 'ora';
import { stderr } from '../host/streams.ts';
import { openLeaks } from '../model/ledger.ts';
import { clip, printable, shortId, tally } from '../model/text.ts';
import type { Listener } from '../reconcile/reconciler.ts';

const USUAL_COLUMNS = 80;
const CLEAR_LINE = '\r\u001b[K';

/** A serial console, or a terminal that no window shows, reports a width of 0. */
const columns = (): number => process.stderr.columns || USUAL_COLUMNS;

/** The terminal as the spinner sees it. While it takes no output, frames are left out. */
function terminal(): Writable {
  const stream = new Writable({
    write(frame: Buffer, _, done) {
      if (stderr.waitingBytes === 0) stderr.write(frame);
      done();
    },
  });
  return Object.assign(stream, {
    isTTY: true,
    // The text is cut to one line, so the spinner never has to move up.
    columns: Infinity,
    cursorTo: (x: number) => cursorTo(stream, x),
    clearLine: (direction: Direction) => clearLine(stream, direction),
  });
}

/** A line on the terminal that shows what `sweep` is doing or waiting for. */
export function progressLine(graceMs: number): Listener & { stop(): void } {
  const spinner = ora({
    text: 'looking for leaks',
    stream: terminal(),
    discardStdin: false,
    hideCursor: false,
    color: process.env.NO_COLOR ? false : 'cyan',
  }).start();
  let removed = 0;
  return {
    planned(passResult) {
      const leaks = openLeaks(passResult);
      const active = leaks.find(({ status }) => status.phase === 'Collecting');
      const waits = Object.values(passResult.ledger.owners).flatMap(({ wait, statuses }) =>
        wait && statuses[0]?.phase === 'Suspected' && statuses[0].shadows.length === 0 ? [graceMs - wait.seenMs] : [],
      );
      const leftS = Math.ceil(Math.max(0, ...waits) / 1000);
      const parts = [
        tally(leaks.map(({ status }) => status.phase)),
        leftS > 0 && `${leftS}s of grace left`,
        removed > 0 && `${removed} removed`,
        active && `${shortId(active.owner.id)}: ${active.status.message}`,
      ];
      spinner.text = clip(printable(parts.filter(Boolean).join('; ')), Math.max(1, columns() - 3));
    },
    removed(_, succeeded) {
      if (succeeded) removed++;
    },
    stop() {
      spinner.stop();
      if (stderr.waitingBytes > 0) stderr.write(CLEAR_LINE);
    },
  };
}
