import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from '@jest/globals';

/** A directory for the test file that imports it. It is removed after that file's last test. */
export const scratch = mkdtempSync(join(tmpdir(), 'allocgc-'));
afterAll(() => rmSync(scratch, { recursive: true }));
