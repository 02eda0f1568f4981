import ora from 'ora';
import type { Listener } from '../reconcile/reconciler.ts';
import { openLeaks, tally } from './summary.ts';
import { clip, printable, shortId } from './text.ts';

/** A line on the terminal that says what `sweep` is doing or waiting for. */
export function progressLine(graceMs: number): Listener & { stop(): void } {
  const spinner = ora({ text: 'looking', discardStdin: false, color: process.env.NO_COLOR ? false : 'cyan' }).start();
  let removed = 0;
  return {
    looked(look) {
      const leaks = openLeaks(look);
      const active = leaks.find(({ status }) => status.phase === 'Collecting');
      const waits = Object.values(look.ledger.owners).flatMap(({ wait, statuses }) =>
        wait && statuses[0]?.phase === 'Suspected' && statuses[0].shadows.length === 0 ? [graceMs - wait.seenMs] : [],
      );
      const leftS = Math.ceil(Math.max(0, ...waits) / 1000);
      const parts = [
        tally(leaks.map(({ status }) => status.phase)),
        leftS > 0 && `${leftS}s of grace left`,
        removed > 0 && `${removed} removed`,
        active && `${shortId(active.owner.id)}: ${active.status.message}`,
      ];
      spinner.text = clip(printable(parts.filter(Boolean).join('; ')), 160);
    },
    removed(_, succeeded) {
      if (succeeded) removed++;
    },
    stop: () => void spinner.stop(),
  };
}
