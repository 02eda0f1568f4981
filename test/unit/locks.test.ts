import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { ipamCollector } from '../../pkg/collector/ipam/ipam.ts';
import { flock } from '../../pkg/host/flock.ts';
import { hostAt } from '../../pkg/host/host.ts';
import { ledgerFile } from '../../pkg/reconcile/ledger-file.ts';
import { LedgerStore } from '../../pkg/reconcile/ledger-store.ts';
import { amendLedger, paused, resumed, withOwners } from '../../pkg/reconcile/operator-commands.ts';

const scratch = mkdtempSync(join(tmpdir(), 'allocgc-locks-'));
afterAll(() => rmSync(scratch, { recursive: true }));

test("one pool's lock is not kept while another pool is busy", async () => {
  const host = hostAt(scratch);
  const [free, busy] = ['a', 'b'].map((name) => {
    mkdirSync(host.at(`/var/lib/cni/networks/${name}`), { recursive: true });
    writeFileSync(host.at(`/var/lib/cni/networks/${name}/lock`), '');
    return `/var/lib/cni/networks/${name}/lock`;
  });
  const letGo = await flock(host, busy, 1);
  let onHeld = () => undefined as void;
  const held = new Promise<void>((resolve) => (onHeld = resolve));
  const acquiring = ipamCollector(host).guard!.acquire(new AbortController().signal, onHeld);
  await held;
  (await flock(host, free, 3))();

  letGo();
  const release = await acquiring;
  for (const path of [free, busy]) await expect(flock(host, path, 0)).rejects.toThrow('another process has held');
  release();
}, 30_000);

test("writers with files of their own lose none of each other's changes", async () => {
  const directory = join(scratch, 'writers');
  const ids = ['a', 'b', 'c', 'd', 'e'];
  await Promise.all(
    ids.map((id) =>
      amendLedger({ ledger: ledgerFile(directory) }, (all) => withOwners(all, [{ source: 'nomad', id }])),
    ),
  );
  const { owners } = await new LedgerStore(ledgerFile(directory)).load();
  expect(Object.keys(owners).sort()).toEqual(ids.map((id) => `nomad/${id}`));
}, 30_000);

test('a reader that does not wait sees each command as soon as it has returned', async () => {
  const directory = join(scratch, 'reader');
  const store = new LedgerStore(ledgerFile(directory));
  const seen = [store.loadNow().paused];
  for (const command of [paused, resumed, paused]) {
    await amendLedger({ ledger: ledgerFile(directory) }, command);
    seen.push(store.loadNow().paused);
  }
  expect(seen).toEqual([false, true, false, true]);
}, 30_000);
