import { nomadStore } from '../../pkg/fleet/nomad/store.ts';
import { type Items, MAX_BYTES, type Variable, type Variables, type Wait } from '../../pkg/fleet/nomad/variables.ts';
import { type Refusal, Refused } from '../../pkg/fleet/refused.ts';
import type { Store } from '../../pkg/fleet/store.ts';
import { EPOCH } from './servers.ts';
import type { Time } from './time.ts';

const LOCK_DELAY_MS = 1000;
const TTL_MS = { least: 10_000, usual: 15_000, most: 24 * 3600_000 };

function refuse(refusal: Refusal, why: string): never {
  throw new Refused(refusal, why);
}

/** What Raft keeps. A lock's timer is not part of it. */
export interface VariableState {
  readonly variables: Map<string, Variable>;
  readonly locks: Map<string, { readonly id: string; readonly ttlMs: number }>;
  /** Of the last change to any variable. */
  index: number;
}

/** Nomad's Variables in memory: indexes, compare-and-set, blocking reads and locks. */
export class VariableServer {
  /** The requests that cost an entry in Raft's log. A conflict costs one too, and a renewal does not. */
  writes = 0;
  /** This many of the next writes happen, and their replies are lost. */
  repliesToLose = 0;
  hasNode: (id: string) => boolean = () => true;
  onWrite?: (variable: Variable) => void;
  #state: VariableState = { variables: new Map(), locks: new Map(), index: 1 };
  #raftIndex = 1;
  #locksGiven = 0;
  readonly #time: Time;
  readonly #expiries = new Map<string, () => void>();
  readonly #waiting = new Set<() => void>();

  constructor(time: Time) {
    this.#time = time;
  }

  get(path: string): Variable | undefined {
    return this.#state.variables.get(path);
  }

  under(prefix: string): Variable[] {
    const all = [...this.#state.variables.values()].filter(({ path }) => path.startsWith(prefix));
    return all.sort((a, b) => (a.path < b.path ? -1 : 1));
  }

  isLocked(path: string): boolean {
    return this.#state.locks.has(path);
  }

  /** `nomad var put`, by anyone whose token may write there. */
  put(path: string, items: Items, lockId?: string): Variable {
    this.#check(path, items);
    this.#requireLock(path, lockId);
    return this.#store(path, items);
  }

  /** `nomad var purge`. */
  purge(path: string): void {
    this.#requireLock(path);
    if (this.#state.variables.delete(path)) this.#changed();
  }

  snapshot(): VariableState {
    const { variables, locks, index } = this.#state;
    return { variables: new Map(variables), locks: new Map(locks), index };
  }

  /** The variables get their old indexes back, and each lock a new timer. Raft's own index goes on from where it was. */
  restore(snapshot: VariableState): void {
    this.#state = snapshot;
    this.#state = this.snapshot();
    for (const cancel of this.#expiries.values()) cancel();
    for (const [path, { ttlMs }] of this.#state.locks) this.#startTimer(path, ttlMs);
    this.#wake();
  }

  store(reach: () => Promise<void>): Store {
    return nomadStore(this.client(reach));
  }

  /** @param reach resolves when a call may go on, and rejects when it is lost */
  client(reach: () => Promise<void>): Variables {
    const call =
      <R, T>(answer: (request: R, signal?: AbortSignal) => T | Promise<T>) =>
      async (request: R, signal?: AbortSignal): Promise<T> => {
        await reach();
        signal?.throwIfAborted();
        return answer(request, signal);
      };
    const write = <R, T>(change: (request: R) => T) =>
      call((request: R) => {
        this.writes++;
        const result = change(request);
        if (this.repliesToLose === 0) return result;
        this.repliesToLose--;
        throw new Error('socket hang up');
      });
    const indexOf = (path: string) => this.get(path)?.index ?? this.#state.index;
    return {
      read: call(async ({ path, wait }, signal) => {
        if (wait) await this.#block(wait, () => indexOf(path), signal).then(reach);
        return { index: indexOf(path), variable: this.get(path) };
      }),
      list: call(async ({ prefix, wait }, signal) => {
        if (wait) await this.#block(wait, () => this.#state.index, signal).then(reach);
        const listed = this.under(prefix).map(({ path, index, modifiedAt }) => ({ path, index, modifiedAt }));
        return { index: this.#state.index, listed };
      }),
      write: write(({ path, items, cas, lock }) => {
        this.#requireIndex(path, cas);
        const { index, modifiedAt } = this.put(path, items, lock?.id);
        // The write stores the lock that it names, with the usual TTL. If that lock has ended, no timer ever ends it again.
        if (lock) this.#state.locks.set(path, { id: lock.id, ttlMs: TTL_MS.usual });
        return { path, index, modifiedAt };
      }),
      delete: write(({ path, cas }) => {
        this.#requireIndex(path, cas);
        this.purge(path);
      }),
      acquire: write(({ path, items, ttlMs }) => {
        if (ttlMs < TTL_MS.least || ttlMs > TTL_MS.most) refuse('other', 'the TTL is out of range');
        this.#check(path, items);
        this.#requireLock(path);
        const lock = { id: `lock-${++this.#locksGiven}`, ttlMs };
        this.#state.locks.set(path, lock);
        this.#startTimer(path, ttlMs);
        this.#store(path, items);
        return lock;
      }),
      renew: call(({ path, lock }) => this.#startTimer(path, this.#held(path, lock.id))),
      release: write(({ path, lock }) => (this.#held(path, lock.id), this.#unlock(path))),
      hasNode: call((id) => this.hasNode(id)),
      whoAmI: call(() => undefined),
    };
  }

  #block({ after, seconds }: Wait, index: () => number, signal?: AbortSignal): Promise<void> {
    return new Promise<void>((resolve) => {
      const end = () => {
        cancel();
        this.#waiting.delete(check);
        signal?.removeEventListener('abort', end);
        resolve();
      };
      const check = () => index() > after && end();
      const cancel = this.#time.after(seconds * 1000, end);
      signal?.addEventListener('abort', end);
      this.#waiting.add(check);
      check();
    }).then(() => signal?.throwIfAborted());
  }

  #check(path: string, items: Items): void {
    if (!/^[\w~/-]{1,128}$/.test(path)) refuse('other', `invalid path ${path}`);
    const entries = Object.entries(items);
    if (entries.length === 0) refuse('other', 'a variable needs an item');
    if (Buffer.byteLength(entries.flat().join('')) > MAX_BYTES) refuse('other', 'a variable has 64 KiB at most');
  }

  #requireIndex(path: string, cas: number | undefined): void {
    if (cas !== undefined && cas !== (this.get(path)?.index ?? 0)) refuse('conflict', `${path} has changed`);
  }

  /** A variable without a lock accepts any writer, also one who names a lock that has ended. */
  #requireLock(path: string, id?: string): void {
    if (this.isLocked(path) && this.#state.locks.get(path)!.id !== id) refuse('conflict', `${path} is locked`);
  }

  /** Returns the lock's TTL. */
  #held(path: string, id: string): number {
    if (!this.get(path)) refuse('not-found', `${path} does not exist`);
    const lock = this.#state.locks.get(path);
    return lock?.id === id ? lock.ttlMs : refuse('conflict', `the lock of ${path} has ended`);
  }

  #startTimer(path: string, ttlMs: number): void {
    this.#expiries.get(path)?.();
    const expire = () => this.#unlock(path);
    this.#expiries.set(path, this.#time.after(2 * ttlMs + LOCK_DELAY_MS, expire));
  }

  #unlock(path: string): void {
    this.#expiries.get(path)?.();
    this.#state.locks.delete(path);
    this.#store(path, this.get(path)!.items);
  }

  #store(path: string, items: Items): Variable {
    const variable = { path, items: { ...items }, index: this.#raftIndex + 1, modifiedAt: EPOCH + this.#time.now };
    this.#state.variables.set(path, variable);
    this.#changed();
    this.onWrite?.(variable);
    return variable;
  }

  #changed(): void {
    this.#state.index = ++this.#raftIndex;
    this.#wake();
  }

  #wake(): void {
    for (const check of [...this.#waiting]) check();
  }
}
