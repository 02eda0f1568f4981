import { readFileSync, statSync } from 'node:fs';
import { mkdir, open, rename, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { unlessAbsent } from '../host/files.ts';
import { explained, messageOf } from '../model/verdict.ts';
import { type AuditRecord, type CommandRecord, decodeRecord } from '../reconcile/audit.ts';
import { inertJson } from '../model/text.ts';

const MAX_FILE_BYTES = 16 * 1024 * 1024;

type Line = AuditRecord | CommandRecord;
const isStep = (line: Line): line is AuditRecord => line.version === 1;

/**
 * One JSON object a line in `audit.log`. A full file becomes `audit.log.1`, in place of the one before.
 * Those who write steps hold the host lock. A command never waits for that lock, so its line never rotates the file.
 */
export function auditLog(stateDir: string, maxBytes = MAX_FILE_BYTES): (records: readonly Line[]) => Promise<void> {
  const path = join(stateDir, 'audit.log');

  const append = async (records: readonly Line[]): Promise<void> => {
    const text = records.map((record) => `${inertJson(JSON.stringify(record))}\n`).join('');
    await mkdir(stateDir, { recursive: true, mode: 0o700 });
    const before = await stat(path).catch(() => undefined);
    if (records.some(isStep) && before?.size && before.size + Buffer.byteLength(text) > maxBytes)
      await rename(path, `${path}.1`);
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
    append(records).catch((error: unknown) => {
      throw new Error(`cannot write the audit log ${path}: ${messageOf(error)}`, { cause: error });
    });
}

/** Each call returns the lines that are new since the last, oldest first. It follows a file through its rotation. */
export function auditReader(
  stateDir: string,
): () => { records: AuditRecord[]; commands: CommandRecord[]; unreadable: number } {
  let bytesRead = new Map<number, number>();
  const newLines = (path: string, next: Map<number, number>): string[] => {
    const { ino, size } = statSync(path);
    // A new file may get the inode of one that has gone.
    const from = (bytesRead.get(ino) ?? 0) <= size ? (bytesRead.get(ino) ?? 0) : 0;
    const fresh = size > from ? readFileSync(path).subarray(from) : Buffer.alloc(0);
    const whole = fresh.subarray(0, fresh.lastIndexOf('\n') + 1);
    next.set(ino, from + whole.length);
    return whole.toString().split('\n').filter(Boolean);
  };
  return () => {
    const next = new Map<number, number>();
    try {
      const lines = ['audit.log.1', 'audit.log'].flatMap(
        (name) => unlessAbsent(() => newLines(join(stateDir, name), next)) ?? [],
      );
      const records = lines.flatMap((line) => decodeRecord(line) ?? []);
      bytesRead = next;
      const commands = records.flatMap((record) => (isStep(record) ? [] : record));
      return { records: records.filter(isStep), commands, unreadable: lines.length - records.length };
    } catch (error) {
      throw new Error(`cannot read the audit log: ${explained(error)}`, { cause: error });
    }
  };
}
