import type { Clock } from '../model/clock.ts';
import type { Hook, HookAction, HookEnd, StartedHook } from '../model/hook.ts';
import { type Owner, ownerKey } from '../model/owner.ts';
import type { HookReport, Signal } from '../plan/types.ts';

/** A longer timer would fire at once. */
const LONGEST_MS = 2 ** 31 - 1;

interface Run extends StartedHook {
  readonly owner: Owner;
  readonly task: string;
  readonly cancel: () => void;
  end?: HookEnd;
}

/**
 * The hooks that this process has started. One may run for as long as a pod's whole period, so it is no part of the
 * step that started it: it holds no lock, and its owner's other tasks go on stopping.
 */
export class RunningHooks {
  readonly #runs = new Map<string, Run>();
  readonly #clock: Clock;
  readonly #onEnd: () => void;

  constructor(clock: Clock, onEnd: () => void) {
    this.#clock = clock;
    this.#onEnd = onEnd;
  }

  /** Resolves once the hook has begun. One that still runs, as after a short hold, is awaited and not started again. */
  async start(
    owner: Owner,
    { task, timeoutMs }: Signal,
    hook: Hook,
    act: (action: HookAction) => Promise<StartedHook>,
  ): Promise<void> {
    const key = `${ownerKey(owner)} ${task}`;
    const earlier = this.#runs.get(key);
    const { ended } = earlier && !earlier.end ? earlier : await this.#begin(hook, act);
    earlier?.cancel();
    const startedAt = this.#clock.monotonic();
    const finish = (failure: string | undefined): void => {
      cancel();
      if (run.end) return;
      run.end = { tookMs: this.#clock.monotonic() - startedAt, failure };
      this.#onEnd();
    };
    const cancel = this.#after(timeoutMs, () => finish(`it did not end within ${timeoutMs / 1000}s`));
    const run: Run = { owner, task, ended, cancel };
    this.#runs.set(key, run);
    void ended.then(finish);
  }

  /** Each end is told once, and not while the step that started the hook is under way: the ledger lacks that start. */
  report(busy: ReadonlySet<string>): HookReport[] {
    return [...this.#runs].map(([key, { owner, task, end }]) => {
      if (!end || busy.has(ownerKey(owner))) return { owner, task };
      this.#runs.delete(key);
      return { owner, task, ended: end };
    });
  }

  async #begin({ does }: Hook, act: (action: HookAction) => Promise<StartedHook>): Promise<StartedHook> {
    if (does.is === 'fail') return { ended: Promise.resolve(does.why) };
    if (does.is === 'wait') return { ended: new Promise((end) => this.#after(does.ms, () => end(undefined))) };
    return act(does);
  }

  #after(ms: number, fire: () => void): () => void {
    return this.#clock.after(Math.min(ms, LONGEST_MS), fire);
  }
}
