import { createHash } from 'node:crypto';
import { existsSync, linkSync, readFileSync, statSync } from 'node:fs';
import { mkdir, open, readFile, rename, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { LedgerFile } from './ledger-store.ts';
import { codeOf } from '../host/files.ts';
import { lockDirectory } from '../host/flock.ts';
import { localHost } from '../host/host.ts';

const MAX_LEDGER_BYTES = 256 * 1024 * 1024;
const LOCK_WAIT_S = 20;

export function ledgerFile(stateDir: string): LedgerFile {
  const path = join(stateDir, 'ledger.json');
  let last: { stamp: string; text: string } | undefined;
  return {
    path,
    shared: {
      async lock() {
        await mkdir(stateDir, { recursive: true, mode: 0o700 });
        return lockDirectory(localHost(), stateDir, LOCK_WAIT_S);
      },
      readNow() {
        const file = statSync(path, { bigint: true, throwIfNoEntry: false });
        if (!file) return undefined;
        const stamp = [file.ino, file.size, file.ctimeNs].join();
        if (last?.stamp !== stamp) last = { stamp, text: readFileSync(path, 'utf8') };
        return last.text;
      },
    },
    async read() {
      try {
        if ((await stat(path)).size > MAX_LEDGER_BYTES) throw new Error('it is larger than 256 MiB');
        return await readFile(path, 'utf8');
      } catch (error) {
        if (codeOf(error) === 'ENOENT') return undefined;
        throw error;
      }
    },
    // Writers hold the lock, so one fixed temporary name is enough, and a crash leaves at most one stray file.
    async write(text) {
      await mkdir(stateDir, { recursive: true, mode: 0o700 });
      await writeFile(`${path}.new`, text, { mode: 0o600, flush: true });
      await rename(`${path}.new`, path);
      const directory = await open(stateDir, 'r');
      await directory.sync().finally(() => directory.close());
    },
    // A second link, not a move: if the ledger were missing after a crash, the next start would not know of the damage.
    setAside() {
      const aside = `${path}.damaged-${createHash('sha256').update(readFileSync(path)).digest('hex').slice(0, 12)}`;
      if (!existsSync(aside)) linkSync(path, aside);
      return Promise.resolve(aside);
    },
  };
}
