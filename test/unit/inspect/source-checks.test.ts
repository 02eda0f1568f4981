import { expect, test } from '@jest/globals';
import { diskSpace } from '../../../pkg/inspect/source-checks.ts';

test.each([
  [{ bavail: 100_000 }, undefined],
  [{ bavail: 1000 }, 'warning'],
  [{ bavail: 0 }, 'failed'],
  [{ bavail: 100_000, ffree: 0 }, 'failed'],
  [{ blocks: 0, bavail: 0, files: 0, ffree: 0 }, undefined],
])('a disk with %j gets from doctor: %s', (disk, result) => {
  const usual = { bsize: 4096, blocks: 1e6, files: 1000, ffree: 500 };
  expect(diskSpace('/state', { ...usual, ...disk }, 1000)?.result).toBe(result);
});
