import type { Entry, Ledger, Phase } from '../model/ledger.ts';
import { type Owner, ownerKey } from '../model/owner.ts';
import { APPROVABLE_KINDS } from '../model/resource.ts';
import type { Intent, Policy } from '../plan/types.ts';
import { LedgerStore } from './ledger-store.ts';
import { refuseApprovalWhilePaused } from './operator-commands.ts';
import { type Listener, type Machine, Reconciler } from './reconciler.ts';
import type { PassResult } from './source-planner.ts';

const TRIES = 3;
const PASS_EVERY_MS = 5000;
const UNDER_WAY: readonly Phase[] = ['Suspected', 'Collecting', 'Failed'];

export interface SweepOptions extends Pick<Policy, 'graceMs' | 'collect' | 'exempt' | 'operator'> {
  /** Full IDs. They limit the sweep, and approve those owners. */
  readonly named: ReadonlySet<string>;
}

export interface SweepResult {
  readonly passResult: PassResult;
  readonly collected: Ledger['collected'];
}

const sweepPolicy = ({
  graceMs,
  collect,
  exempt,
  operator,
  named,
}: SweepOptions): Policy & Required<Pick<Policy, 'skips'>> => ({
  mode: 'enforce',
  graceMs,
  collect,
  exempt,
  operator,
  maxBackoffMs: 1000,
  skips: ({ id }) => named.size > 0 && !named.has(id),
});

/** Passes until every leak that was there at the start is Collected, Held, out of tries, or cannot be seen. */
export async function sweep(machine: Machine, options: SweepOptions, listener: Listener = {}): Promise<SweepResult> {
  refuseApprovalWhilePaused(await new LedgerStore(machine.ledger).load(), options.named);
  const policy = sweepPolicy(options);
  const tries = new Map<string, number>();
  const givenUp = new Set<string>();
  const skips = (owner: Owner): boolean => policy.skips(owner) || givenUp.has(ownerKey(owner));
  /** Later suspects are left for the next sweep, or a busy node would never let this one end. */
  const awaited = new Map<string, Set<string>>();
  let latest: PassResult | undefined;
  const touched = new Set<string>();

  const reconciler = new Reconciler(machine, { ...policy, skips }, PASS_EVERY_MS, {
    ...listener,
    planned(result) {
      for (const { owner, step } of result.failures) {
        const attempt = `${step} ${ownerKey(owner)}`;
        tries.set(attempt, (tries.get(attempt) ?? 0) + 1);
        if (tries.get(attempt) === TRIES) givenUp.add(ownerKey(owner));
      }
      const leaks = Object.entries(result.ledger.owners).filter(
        ([, entry]) => entry.wait && !policy.skips(entry.owner),
      );
      for (const { source } of result.answers)
        if (!awaited.has(source)) awaited.set(source, new Set(leaks.map(([key]) => key)));
      latest = result;
      for (const [key] of leaks) touched.add(key);
      listener.planned?.(result);
    },
  });

  const isPending = ([key, { owner, wait, statuses }]: [string, Entry]): boolean =>
    wait?.sighted === true &&
    !skips(owner) &&
    statuses.some(
      ({ phase, resources }) =>
        UNDER_WAY.includes(phase) &&
        (phase !== 'Suspected' || awaited.get(owner.source)?.has(key)) &&
        resources.some(({ kind }) => options.collect.has(kind) || APPROVABLE_KINDS.includes(kind)),
    );

  const passResult = await passWhile(reconciler, options.named, () =>
    Object.entries(latest?.ledger.owners ?? {}).some(isPending),
  );
  return { passResult, collected: passResult.ledger.collected.filter(({ owner }) => touched.has(ownerKey(owner))) };
}

/** Returns the last result. A source with work to do does not wait for one that is still in its pass. */
async function passWhile(
  reconciler: Reconciler,
  approve: ReadonlySet<string>,
  hasWork: () => boolean,
): Promise<PassResult> {
  let last = reconciler.pass(approve);
  const state = { failed: false };
  const fail = (): void => {
    state.failed = true;
    reconciler.timer.wake(0);
  };
  const isDone = (): boolean => state.failed || !hasWork();
  for (;;) {
    last.catch(fail);
    await reconciler.anyFree();
    if (isDone()) await last;
    if (isDone()) return last;
    await reconciler.timer.sleep(PASS_EVERY_MS);
    if (state.failed) return last;
    last = laterOf(last, reconciler.pass());
  }
}

/** The one that ends last, or the first error. */
async function laterOf(...passes: [Promise<PassResult>, Promise<PassResult>]): Promise<PassResult> {
  const [[first, second], sooner] = await Promise.all([Promise.all(passes), Promise.race(passes)]);
  return sooner === first ? second : first;
}

/**
 * What a sweep would do once the grace is over. Changes nothing.
 * Throws when a name is only the start of an owner's ID: an approval needs the full ID (safety rule 8).
 */
export async function planSweep(
  machine: Machine,
  options: SweepOptions,
): Promise<{ passResult: PassResult; work: readonly Intent[] }> {
  const policy = sweepPolicy(options);
  const passResult = await new Reconciler(machine, { ...policy, mode: 'scan' }, PASS_EVERY_MS).scan();
  const ids = passResult.answers.flatMap(({ judged }) => judged.map(({ owner }) => owner.id));
  for (const name of options.named) {
    if (ids.includes(name) || machine.sources.some((source) => source.isId(name))) continue;
    const meant = ids.filter((id) => name !== '' && id.startsWith(name.toLowerCase()));
    throw new Error(
      `"${name}" is not the full ID of an owner${meant.length === 1 ? `. Did you mean ${meant.join()}?` : ''}`,
    );
  }
  const unhindered = { ...policy, graceMs: 0, maxBackoffMs: 0 };
  const { intended } = await new Reconciler(machine, unhindered, PASS_EVERY_MS).scan(options.named);
  return { passResult, work: intended };
}
