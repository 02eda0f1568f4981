import { type Clock, type Deadline, deadline } from '../model/clock.ts';
import { type Collector, isCollector, type Reader } from '../model/collector.ts';
import { groupBy } from '../model/group.ts';
import { CSI_CALL_MS } from '../model/kinds/storage.ts';
import { type Owner, ownerKey } from '../model/owner.ts';
import { refOf, type Resource } from '../model/resource.ts';
import type { Stage, Step } from '../model/step.ts';
import type { Use } from '../model/use.ts';
import { messageOf } from '../model/verdict.ts';
import type { Outcome, PlanInput, Signal, Work } from '../plan/types.ts';
import type { Audit, AuditRecord } from './audit.ts';
import { AddressGuard, FRESH_MS, type StepEvidence } from './guard.ts';
import type { UnderLock } from './lock.ts';
import type { Permission } from './permission.ts';
import { RunningHooks } from './running-hooks.ts';
import { type StepLimit, stepLimit } from './step-limit.ts';

const STEP_DEADLINE_MS = 60_000;
/** A call to the plugin, and then the removal of its empty directories. */
const CSI_DEADLINE_MS = CSI_CALL_MS + 10_000;
/** For the network's steps, which are waited for. */
const GUARDED_DEADLINE_MS = 20_000;
/** An owner whose step takes longer leaves the pass. It goes on after the next observation, with a fresh verdict. */
const PATIENCE_MS = 2000;

/** Called around every step. A test makes the step fail by throwing, hang by never settling, or crash by exiting. */
export type StepHook = (when: 'before' | 'after', step: Step, owners: readonly Owner[]) => Promise<void> | void;

export interface TeardownParts {
  readonly readers: readonly Reader[];
  readonly clock: Clock;
  readonly audit: Audit;
  readonly lock: UnderLock;
  readonly permission: Permission;
  readonly hook?: StepHook;
  /** Told of each resource whose removal was tried. */
  readonly onRemoval: (resource: Resource, succeeded: boolean) => void;
  /** Told when a step that was left in the background has ended, or a task's hook. */
  readonly onLateOutcome: () => void;
}

const deadlineOf = (step: Step): number =>
  step === 'unpublish' || step === 'unstage' ? CSI_DEADLINE_MS : STEP_DEADLINE_MS;

type Operations = Map<Resource, Promise<void>>;

const resourcesAt = (work: Work, step: Step): readonly Resource[] =>
  step === 'stop' ? work.signals.map(({ resource }) => resource) : work.resources.filter((r) => r.step === step);

/** Carries out the planner's work, each step as one batch across owners. It decides nothing. */
export class Teardown {
  readonly #parts: TeardownParts;
  readonly #guard: AddressGuard;
  readonly #hooks: RunningHooks;
  readonly #busy = new Set<string>();
  #outcomes: Outcome[] = [];

  constructor(parts: TeardownParts) {
    this.#parts = parts;
    this.#guard = new AddressGuard(parts.readers, parts.clock);
    this.#hooks = new RunningHooks(parts.clock, parts.onLateOutcome);
  }

  /** The steps that have ended since the last call, the owners whose step has not, and the state of tasks' hooks. */
  drain(): Pick<PlanInput, 'outcomes' | 'busy' | 'hooks'> {
    const outcomes = this.#outcomes;
    this.#outcomes = [];
    return { outcomes, busy: new Set(this.#busy), hooks: this.#hooks.report(this.#busy) };
  }

  /** Records a step that could not even start. */
  fail(batch: readonly Work[], error: unknown): void {
    for (const { owner, next } of batch) {
      this.#outcomes.push({ owner, step: next, removed: [], signalled: [], error: messageOf(error) });
    }
  }

  /**
   * Runs a stage's steps in order. An owner goes on to the next step only when its last one succeeded in time.
   * @returns the owners whose steps all succeeded
   */
  async run(stage: Stage, batch: readonly Work[], evidence: StepEvidence): Promise<readonly Work[]> {
    // An observation that ran beside these steps would use up their short time under host-local's lock.
    const guarded = stage.some((step) => step === this.#guard.step);
    let going = batch;
    for (const step of stage) {
      const concerned = going.filter((work) => resourcesAt(work, step).length > 0);
      if (concerned.length === 0) continue;
      const startedAt = this.#parts.clock.monotonic();
      if (startedAt - evidence.answeredAt > FRESH_MS) return [];
      const behind = await this.#step(step, concerned, evidence, guarded);
      // Safety rule 1: waiting for one owner's slow step has aged the verdicts on all of them.
      if (this.#parts.clock.monotonic() - startedAt > 2 * PATIENCE_MS) return [];
      going = going.filter((work) => !behind.has(work));
    }
    return going;
  }

  /** Returns the owners that failed or are still in the step. */
  async #step(
    step: Step,
    batch: readonly Work[],
    evidence: StepEvidence,
    guarded: boolean,
  ): Promise<ReadonlySet<Work>> {
    const { clock, lock, permission, onLateOutcome } = this.#parts;
    const behind = new Set(batch);
    const limit = stepLimit(deadline(clock, guarded ? GUARDED_DEADLINE_MS : deadlineOf(step)), permission(batch));
    const started = this.#start(step, batch, evidence, limit);
    let late = false;
    const ended = batch.map(async (work) => {
      this.#busy.add(ownerKey(work.owner));
      const outcome = await this.#finish(step, work, started, limit);
      this.#busy.delete(ownerKey(work.owner));
      this.#outcomes.push(outcome);
      if (late) onLateOutcome();
      else if (outcome.error === undefined && !limit.isPostponed()) behind.delete(work);
    });
    const all = lock(() => Promise.all(ended)).finally(() => limit.cancel());
    await new Promise<unknown>((resolve, reject) => {
      const cancel = guarded ? undefined : clock.after(PATIENCE_MS, () => resolve(undefined));
      all.then(resolve, reject).finally(cancel);
    });
    late = true;
    return behind;
  }

  /** Writes the audit records, then starts every operation. */
  async #start(step: Step, batch: readonly Work[], evidence: StepEvidence, limit: StepLimit): Promise<Operations> {
    const { audit, hook, clock } = this.#parts;
    const owners = batch.map(({ owner }) => owner);
    await hook?.('before', step, owners);
    limit.signal.throwIfAborted();
    const time = new Date(clock.wall()).toISOString();
    const auditedAt = clock.monotonic();
    await audit(batch.map((work) => auditRecord(step, work, time)));
    limit.signal.throwIfAborted();
    // Safety rule 1: a stalled disk is a wait too, and the verdict is not acted on after it.
    if (clock.monotonic() - auditedAt > PATIENCE_MS) throw new Error('the audit log took too long to write');

    const operations = step === 'stop' ? this.#signal(batch, limit) : this.#remove(step, batch, evidence, limit);
    // Each is awaited by its owner a moment later; a rejection before that must not end the process.
    for (const operation of operations.values()) operation.catch(() => undefined);
    return operations;
  }

  #signal(batch: readonly Work[], { signal }: Deadline): Operations {
    const send = async (owner: Owner, one: Signal): Promise<void> => {
      const { resource, name, hook, timeoutMs } = one;
      const collector = this.#collectorOf(resource);
      if (!collector.kill) throw new Error(`a ${resource.kind} cannot be signalled`);
      signal.throwIfAborted();
      if (!hook) return collector.kill(resource, name, signal, timeoutMs);
      return this.#hooks.start(owner, one, hook, (action) => {
        if (!collector.startHook) throw new Error(`a ${resource.kind} cannot run a hook`);
        return collector.startHook(resource, action, signal, timeoutMs);
      });
    };
    return new Map(batch.flatMap(({ owner, signals }) => signals.map((one) => [one.resource, send(owner, one)])));
  }

  #remove(step: Step, batch: readonly Work[], evidence: StepEvidence, limit: StepLimit): Operations {
    const whileUnused = this.#guard.forStep(evidence, limit);
    const workOf = new Map(batch.flatMap((work) => resourcesAt(work, step).map((resource) => [resource, work])));
    const isShared = (resource: Resource, use: Use): boolean => workOf.get(resource)?.isShared(use) ?? true;
    const operations = new Map<Resource, Promise<void>>();
    for (const [collector, resources] of groupBy(workOf.keys(), (resource) => [this.#collectorOf(resource)])) {
      const results = collector.remove(resources, {
        signal: limit.signal,
        postpone: limit.postpone,
        isShared,
        whileUnused,
      });
      resources.forEach((resource, i) => operations.set(resource, results[i] ?? Promise.resolve()));
    }
    return operations;
  }

  async #finish(step: Step, work: Work, started: Promise<Operations>, limit: StepLimit): Promise<Outcome> {
    const { hook, onRemoval } = this.#parts;
    const resources = resourcesAt(work, step);
    const outcomeOf = async (resource: Resource): Promise<void> => (await started).get(resource);
    const results = await Promise.allSettled(
      resources.map((one) => limit.race(`${one.kind} ${one.id}`, outcomeOf(one))),
    );
    const done = resources.filter((_, i) => results[i]?.status === 'fulfilled');
    const errors = results.flatMap((result) =>
      result.status === 'rejected' && !limit.explains(result.reason) ? [messageOf(result.reason)] : [],
    );
    const tried = errors.length > 0 ? resources : done;
    if (step !== 'stop') for (const resource of tried) onRemoval(resource, done.includes(resource));
    try {
      if (hook && done.length === resources.length)
        await limit.race(step, Promise.resolve(hook('after', step, [work.owner])));
    } catch (error) {
      errors.push(messageOf(error));
    }
    return {
      owner: work.owner,
      step,
      removed: step === 'stop' ? [] : done,
      signalled: step === 'stop' ? work.signals.filter(({ resource }) => done.includes(resource)) : [],
      error: errors[0],
    };
  }

  #collectorOf(resource: Resource): Collector {
    const [kind, via] = [resource.kind, 'via' in resource ? resource.via : undefined];
    const collector = this.#parts.readers.filter(isCollector).find((c) => c.kinds.includes(kind) && c.via === via);
    if (!collector) throw new Error(`no collector removes a ${kind}`);
    return collector;
  }
}

function auditRecord(step: Step, work: Work, time: string): AuditRecord {
  const { owner, verdict, approved, approvedBy, signals } = work;
  return {
    version: 1,
    time,
    action: step === 'stop' ? 'signal' : 'remove',
    step,
    owner,
    reason: verdict.reason,
    evidence: [...verdict.evidence, ...signals.flatMap(({ note }) => note ?? [])],
    approved,
    approvedBy,
    resources:
      step === 'stop'
        ? signals.map(({ resource, name, hook }) => ({ ...refOf(resource), signal: hook?.name ?? name ?? 'default' }))
        : resourcesAt(work, step).map(refOf),
  };
}
