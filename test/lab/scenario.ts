import { test } from '@jest/globals';
import { keepCoverage } from './coverage.ts';
import { Lab } from './lab.ts';

/** A test with a lab of its own. Its hosts always go down, and a failure keeps their logs in `artifacts/`. */
export function scenario(title: string, play: (lab: Lab) => Promise<void>, minutes = 5): void {
  test(
    title,
    async () => {
      const lab = new Lab();
      let timer: NodeJS.Timeout | undefined;
      const timeUp = new Promise((_, reject) => {
        timer = setTimeout(() => reject(new Error(`not done in ${minutes} minutes`)), minutes * 60_000);
      });
      try {
        await Promise.race([play(lab), timeUp]);
        keepCoverage(true);
      } catch (error) {
        keepCoverage(false);
        process.stderr.write(`logs of "${title}" are in ${lab.keepLogs(title)}\n`);
        throw error;
      } finally {
        clearTimeout(timer);
        await lab.down();
      }
    },
    (minutes + 2) * 60_000,
  );
}
