import { mkdir, open, rename, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../model/verdict.ts';
import type { Audit } from '../reconcile/audit.ts';
import { inertJson } from './text.ts';

const MAX_FILE_BYTES = 16 * 1024 * 1024;

/**
 * One JSON object a line in `audit.log`. A full file becomes `audit.log.1`, in place of the one before.
 * Writers hold the host lock.
 */
export function auditLog(stateDir: string, maxBytes = MAX_FILE_BYTES): Audit {
  const path = join(stateDir, 'audit.log');

  const append = async (text: string): Promise<void> => {
    await mkdir(stateDir, { recursive: true, mode: 0o700 });
    const before = await stat(path).catch(() => undefined);
    if (before?.size && before.size + Buffer.byteLength(text) > maxBytes) await rename(path, `${path}.1`);
    const file = await open(path, 'a+', 0o600);
    try {
      // A full disk may have cut the last line short, and that must not spoil the next.
      const { size } = await file.stat();
      const torn = size > 0 && (await file.read(Buffer.alloc(1), 0, 1, size - 1)).buffer.toString() !== '\n';
      await file.appendFile(torn ? `\n${text}` : text);
      await file.sync();
    } finally {
      await file.close();
    }
  };

  return (records) =>
    append(records.map((record) => `${inertJson(JSON.stringify(record))}\n`).join('')).catch((error: unknown) => {
      throw new Error(`cannot write the audit log ${path}: ${messageOf(error)}`, { cause: error });
    });
}
