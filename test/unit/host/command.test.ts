import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { runCommand } from '../../../pkg/host/command.ts';
import { hostile, SEEDED } from '../hostile.ts';

test("a command's output is refused as soon as it passes 128 MiB", async () => {
  await expect(runCommand('yes', ['yes'], {})).rejects.toThrow('yes printed more than 128 MiB');
});

test('any text reaches a command as one argument', async () => {
  await fc.assert(
    fc.asyncProperty(hostile, async (text) =>
      expect(await runCommand('printf', ['printf', '%s', text], {})).toBe(text),
    ),
    { ...SEEDED, numRuns: 30 },
  );
});
