import type { Clock } from '../model/clock.ts';
import { type Stage, STAGES, type Step } from '../model/resource.ts';
import type { Source } from '../model/source.ts';
import type { Work } from '../plan/types.ts';
import { FRESH_MS, type Grounds } from './guard.ts';
import type { LedgerStore } from './ledger-store.ts';
import type { LookupLimit } from './lookup-limit.ts';
import type { Facts, Look } from './looks.ts';
import { observe, type Observed } from './observe.ts';
import { survey } from './survey.ts';
import type { Teardown } from './teardown.ts';

export const NOBODY: ReadonlySet<string> = new Set();

export interface PassParts {
  readonly source: Source;
  readonly teardown: Teardown;
  readonly lookups: LookupLimit;
  readonly clock: Clock;
  readonly store: LedgerStore;
  readonly collect: ReadonlySet<string>;
  /** Plans, stores the ledger, and tells the listener. */
  readonly record: (facts: Facts) => Promise<Look>;
}

export interface PassOptions {
  /** Begins the first reading of the host, which the sources share. */
  readonly firstReading: () => Promise<Observed>;
  readonly approve: ReadonlySet<string>;
  readonly stop?: AbortSignal;
}

const inStage = (stage: readonly Step[], step: Step): boolean => stage.includes(step);

/** One source's pass: look, take each due owner as far down the teardown path as it goes without waiting, and look again. */
export async function passOver(parts: PassParts, { firstReading, approve, stop }: PassOptions): Promise<Look> {
  const first = (await lookAt(parts, firstReading, approve)).look;
  let going = first.work;
  for (const stage of STAGES) {
    if (going.some((work) => inStage(stage, work.next)) && !stop?.aborted) going = await runStage(parts, stage);
  }
  return first.work.length > 0 ? (await lookAt(parts)).look : first;
}

/** Safety rule 1: only the look taken here, right before the steps, authorises them. */
async function runStage(parts: PassParts, stage: Stage): Promise<readonly Work[]> {
  const { teardown, clock } = parts;
  const { look, grounds } = await lookAt(parts);
  const due = look.work.filter(({ next }) => inStage(stage, next));
  if (clock.monotonic() - grounds.answeredAt > FRESH_MS) {
    teardown.fail(due, new Error('the ledger took too long to write'));
    return [];
  }
  const through = await teardown.run(stage, due, grounds);
  return [...look.work.filter(({ next }) => !inStage(stage, next)), ...through.flatMap((one) => after(stage, one))];
}

async function lookAt(
  parts: PassParts,
  read = (): Promise<Observed> => observe(parts.source.needs, parts.clock),
  approve = NOBODY,
): Promise<{ look: Look; grounds: Grounds }> {
  const { source, teardown, lookups, clock, store, collect, record } = parts;
  const { outcomes, busy } = teardown.drain();
  const host = await read();
  const before = await store.load();
  const askedAt = clock.monotonic();
  const answer = await survey(lookups.of(source, before), host, before, collect, clock);
  const grounds = { host, answeredAt: clock.monotonic() };
  const look = await record({ source, host, survey: answer, before, outcomes, busy, approve });
  return lookups.learn(answer, grounds.answeredAt - askedAt) ? lookAt(parts, undefined, approve) : { look, grounds };
}

/** Guesses where an owner goes next, so that the pass knows which stages are worth a look. */
function after(stage: Stage, work: Work): Work[] {
  const later = STAGES.slice(STAGES.indexOf(stage) + 1).flat();
  const next = later.find((step) => work.resources.some((resource) => resource.step === step));
  return next && work.next !== 'stop' ? [{ ...work, next }] : [];
}
