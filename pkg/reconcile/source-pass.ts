import type { Clock } from '../model/clock.ts';
import type { Observation } from '../model/collector.ts';
import { ownerKey } from '../model/owner.ts';
import { isLive } from '../model/resource.ts';
import type { Source } from '../model/source.ts';
import { type Stage, STAGES, type Step } from '../model/step.ts';
import type { Work } from '../plan/types.ts';
import { askServer } from './ask-server.ts';
import { FRESH_MS, type StepEvidence } from './guard.ts';
import type { LedgerStore } from './ledger-store.ts';
import type { LookupLimit } from './lookup-limit.ts';
import { observe } from './observe.ts';
import type { Facts, PassResult } from './source-planner.ts';
import { startedMeanwhile } from './started-meanwhile.ts';
import type { Teardown } from './teardown.ts';

export const NOBODY: ReadonlySet<string> = new Set();

/** After a slower answer, the tasks are listed again before a step. */
const SLOW_ANSWER_MS = 500;

export interface PassParts {
  readonly source: Source;
  readonly teardown: Teardown;
  readonly lookups: LookupLimit;
  readonly clock: Clock;
  readonly store: LedgerStore;
  readonly collect: ReadonlySet<string>;
  /** Plans, stores the ledger, and tells the listener. */
  readonly record: (facts: Facts) => Promise<PassResult>;
}

export interface PassOptions {
  /** Begins the first observation, which the sources share. */
  readonly firstObservation: () => Promise<Observation>;
  readonly approve: ReadonlySet<string>;
  readonly stop?: AbortSignal;
}

const inStage = (stage: readonly Step[], step: Step): boolean => stage.includes(step);

/** One source's pass: observe, tear each due owner down as far as it goes without waiting, and observe again. */
export async function passOver(parts: PassParts, options: PassOptions): Promise<PassResult> {
  const { firstObservation, approve, stop } = options;
  const first = (await observeAndPlan(parts, { read: firstObservation, approve, mayUseCache: true })).result;
  let going = first.work;
  for (const stage of STAGES) {
    if (going.some((work) => inStage(stage, work.next)) && !stop?.aborted) going = await runStage(parts, stage, going);
  }
  return first.work.length > 0 ? (await observeAndPlan(parts, { mayUseCache: true })).result : first;
}

/** Safety rule 1: only the observation made here, right before the steps, authorises them. */
async function runStage(parts: PassParts, stage: Stage, going: readonly Work[]): Promise<readonly Work[]> {
  const { source, teardown, clock } = parts;
  const leaving = going.flatMap(({ resources }) => resources);
  const read = (): Promise<Observation> => observe(source.needs, clock, { limitMs: source.observeMs, leaving });
  const { result, evidence } = await observeAndPlan(parts, { read });
  let due = result.work.filter(({ next }) => inStage(stage, next));
  const isStale = (): boolean => clock.monotonic() - evidence.answeredAt > FRESH_MS;
  try {
    if (isStale()) throw new Error('the ledger took too long to write');
    if (due.length > 0 && evidence.answeredAt - evidence.askedAt > SLOW_ANSWER_MS) {
      const started = await startedMeanwhile(source, evidence.host, result.ledger, clock);
      due = due.filter(({ owner }) => !started.has(ownerKey(owner)));
      if (isStale()) throw new Error("the server's answer expired while the tasks were listed again");
    }
  } catch (error) {
    teardown.fail(due, error);
    return [];
  }
  const through = await teardown.run(stage, due, evidence);
  return [...result.work.filter(({ next }) => !inStage(stage, next)), ...through.flatMap((one) => after(stage, one))];
}

interface Asking {
  readonly read?: () => Promise<Observation>;
  readonly approve?: ReadonlySet<string>;
  readonly mayUseCache?: boolean;
}

async function observeAndPlan(
  parts: PassParts,
  { read, approve = NOBODY, mayUseCache }: Asking = {},
): Promise<{ result: PassResult; evidence: StepEvidence & { readonly askedAt: number } }> {
  const { source, teardown, lookups, clock, store, collect, record } = parts;
  const steps = teardown.drain();
  const host = await (read?.() ?? observe(source.needs, clock, { limitMs: source.observeMs }));
  const before = await store.load();
  const askedAt = clock.monotonic();
  const answer = await askServer(lookups.of(source, before), host, before, collect, clock, {
    mayUseCache,
    mayAdopt: true,
  });
  const evidence = { host, askedAt, answeredAt: clock.monotonic() };
  const result = await record({ source, host, serverAnswer: answer, before, ...steps, approve });
  return lookups.learn(answer, evidence.answeredAt - askedAt)
    ? observeAndPlan(parts, { approve, mayUseCache })
    : { result, evidence };
}

/** Guesses where an owner goes next, so that the pass knows which stages are worth an observation. */
function after(stage: Stage, work: Work): Work[] {
  if (work.next === 'deregister' && work.resources.some(isLive)) return [{ ...work, next: 'stop' }];
  const later = STAGES.slice(STAGES.indexOf(stage) + 1).flat();
  const next = later.find((step) => work.resources.some((resource) => resource.step === step));
  return next && work.next !== 'stop' ? [{ ...work, next }] : [];
}
