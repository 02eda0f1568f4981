// The controller's election by a variable's lock. The same variable has the ledger, so only the holder can write that.
import type { Clock } from '../../model/clock.ts';
import { notableOwners } from '../../model/ledger.ts';
import { encodeLedger } from '../../reconcile/ledger-format.ts';
import type { LedgerFile } from '../../reconcile/ledger-store.ts';
import { ENTITLED, fenced, type LeaseOptions, type Term } from '../election.ts';
import { isRefusal, Refused } from '../refused.ts';
import type { Store } from '../store.ts';
import { PATHS } from './paths.ts';
import { ledgerIn, packed, summaryOf } from './stored-ledger.ts';
import type { Lock, Variables } from './variables.ts';

const LEAST_TTL_MS = 10_000;
/** Each write of the ledger sets the lock's TTL to 15 s, and the server then waits 30 s. A leader must stop well before. */
const MOST_DURATION_MS = 30_000;
/** A standby tries the lock this often, even if nothing shows that it has ended. */
const TRY_ANYWAY_MS = 5 * 60_000;

export function lockCandidate(variables: Variables, lease: LeaseOptions, clock: Clock): ReturnType<Store['candidate']> {
  if (lease.durationMs > MOST_DURATION_MS)
    throw new Error(
      `--lease-duration can be ${MOST_DURATION_MS / 1000}s at most with --reporter nomad, because Nomad does not keep a lock for longer`,
    );
  const path = PATHS.leaders + lease.name;
  const ttlMs = Math.max(LEAST_TTL_MS, Math.ceil(lease.durationMs * ENTITLED));
  let lock: Lock | undefined;
  /** Nomad hides a lock from readers, and each refused try is a write to Raft. But a lock that ends changes the index. */
  let refused: { index?: number; at: number } | undefined;

  async function acquire(signal: AbortSignal): Promise<boolean> {
    const askedAt = clock.monotonic();
    const { variable } = await variables.read({ path }, signal);
    if (refused && refused.index === variable?.index && askedAt - refused.at < TRY_ANYWAY_MS) return false;
    // Taking the lock writes the items again. After a freeze, those that were read may no longer be the latest.
    if (clock.monotonic() - askedAt > ttlMs / 2) return false;
    try {
      const items = { ...(variable?.items ?? packed()), holder: lease.identity };
      lock = await variables.acquire({ path, items, ttlMs }, signal);
      refused = undefined;
      return true;
    } catch (error) {
      if (!isRefusal(error, 'conflict')) throw error;
      refused = { index: variable?.index, at: askedAt };
      return false;
    }
  }

  async function renew(held: Lock, signal: AbortSignal): Promise<boolean> {
    try {
      await variables.renew({ path, lock: held }, signal);
      return true;
    } catch (error) {
      if (!isRefusal(error, 'conflict', 'not-found')) throw error;
      if (lock === held) lock = undefined;
      return false;
    }
  }

  async function inherit(term: Term, graceMs: number): Promise<LedgerFile> {
    const [own, held] = [fenced(variables, term), lock];
    if (!held) throw new Refused('conflict', `this controller does not hold the lock of ${path}`);
    /** A renewal after the read shows that nobody else had the variable at that index. */
    const readAsHolder = async (): ReturnType<Variables['read']> => {
      const read = await own.read({ path });
      await own.renew({ path, lock: held });
      return read;
    };
    const first = await readAsHolder();
    let text = ledgerIn(first.variable?.items, path);
    let last: { index: number; summary?: string } | undefined = { index: first.index };
    return {
      path,
      read: () => Promise.resolve(text),
      setAside: () => Promise.resolve(path),
      async write(next, ledger) {
        // Reading the whole text again would take seconds in a large cluster.
        const part = ledger ? encodeLedger({ ...ledger, owners: notableOwners(ledger) }) : next;
        const summary = summaryOf(part, graceMs);
        if (summary !== last?.summary) {
          // The lock alone would not do. Once it has ended, Nomad accepts the write, and stores a lock that has no timer.
          const cas = last?.index ?? (await readAsHolder()).index;
          last = undefined;
          const items = { ...packed(part), holder: lease.identity };
          last = { summary, index: (await own.write({ path, items, cas, lock: held })).index };
        }
        text = next;
      },
    };
  }

  return {
    claim: (signal) => (lock ? renew(lock, signal) : acquire(signal)),
    async resign() {
      const held = lock;
      lock = undefined;
      if (held) await variables.release({ path, lock: held });
    },
    inherit,
  };
}
