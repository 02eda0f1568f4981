import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from '@jest/globals';

/** A directory for the test file that imports it. It is removed after that file's last test. */
export const scratch = mkdtempSync(join(tmpdir(), 'allocgc-'));
afterAll(() => rmSync(scratch, { recursive: true }));

export function scratchFile(name: string, content: string | Buffer): string {
  writeFileSync(join(scratch, name), content);
  return join(scratch, name);
}
