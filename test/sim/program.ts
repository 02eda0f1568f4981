import type { Clock } from '../../pkg/model/clock.ts';
import type { FleetControl } from '../../pkg/model/fleet.ts';
import type { Machine } from '../../pkg/reconcile/reconciler.ts';
import type { Reply } from '../../pkg/source/replies.ts';
import { EPOCH } from './servers.ts';
import type { Mutex } from './time.ts';
import type { World } from './world.ts';

const STALL_MS = 2500;
const never = () => new Promise<never>(() => undefined);

/** Where a trap can spring: at a listing, at a request, around a change to the host, or around a write to disk. */
export type Point = 'read' | 'ask' | 'before effect' | 'after effect' | 'before write' | 'after write';

/** A fault that waits for the n-th next call at its point. */
export interface Trap {
  point: Point;
  skip: number;
  does: 'crash' | 'fail' | 'hang' | 'stall' | (() => void);
  /** Called when it springs. */
  meanwhile?: () => void;
}

/** One allocgc process on the simulated node. A crash ends its timers and calls where they stand, and frees its locks. */
export class Program {
  dead = false;
  readonly machine: Machine;
  /** When it last began to read the host, and the owners that it has looked up since. */
  #look: { at: number; lookedUp: Set<string>; hasWrongRuntime?: boolean } = { at: 0, lookedUp: new Set() };
  /** The look behind the change that is being made, which for a slow call is not the last. */
  authority = this.#look;
  readonly #lookOfStep = new WeakMap<AbortSignal, Program['authority']>();
  readonly audited = new Set<string>();
  /** What it has last read of the fleet's pause and brake. */
  control?: () => FleetControl | undefined;
  readonly #world: World;
  /** The same process, as each world on its host sees it. */
  readonly #parts: Program[];
  #holdsAddressLock = false;
  readonly #locks = new Set<() => void>();

  constructor(world: World) {
    this.#world = world;
    this.#parts = [this, ...world.worlds.slice(1).map((second) => new Program(second))];
    const { time, disk } = world;
    const clock: Clock = {
      wall: () => EPOCH + time.now + world.wallSkewMs,
      monotonic: () => time.now,
      after: (ms, fire) => time.after(ms, () => this.dead || fire()),
      random: world.random,
    };
    this.machine = {
      sources: [world.scheduler.sourceFor(world, this), ...this.#parts.slice(1).flatMap((one) => one.machine.sources)],
      clock,
      lock: () => this.#lockHost(),
      audit: (records) =>
        this.#write('audit', () => {
          disk.audit.push(...records);
          for (const record of records) disk.auditedAt.set(record, time.now);
          for (const { owner } of records) for (const part of this.#parts) part.audited.add(owner.id);
        }),
      ledger: {
        path: 'ledger.json',
        shared: { lock: () => this.lock(world.ledgerLock), readNow: () => disk.ledger },
        read: async () => (this.dead ? never() : disk.ledger),
        write: (text) =>
          this.#write('ledger', () => {
            world.oracle.overwriting(disk.ledger);
            disk.ledger = text;
            world.oracle.fleet.ledgerWritten(text);
          }),
        setAside: async () => {
          await this.#write('set aside', () => disk.setAside.add(disk.ledger!));
          return 'ledger.json.damaged';
        },
      },
    };
  }

  /** How many owners its last look asked about by their IDs. */
  get lookups(): number {
    return this.#look.lookedUp.size;
  }

  crash(): void {
    for (const part of this.#parts) part.dead = true;
    for (const part of this.#parts) for (const release of part.#locks) release();
  }

  /** A sweep keeps the host lock while any of its sources is slow, and the agent feels that for all of them. */
  #lockHost(): Promise<() => void> {
    const { hostLock, worlds } = this.#world;
    if (hostLock.held && worlds.length > 1) {
      const over = this.#world.fault();
      hostLock.take(() => (over(), hostLock.release()));
    }
    return this.lock(hostLock);
  }

  /** Returns what to call when host-local's lock is let go. */
  #watchAddressLock(): () => void {
    const { time, oracle } = this.#world;
    this.#holdsAddressLock = true;
    const cancel = time.after(1000, () => oracle.fail("held host-local's lock for a second"));
    return () => {
      this.#holdsAddressLock = false;
      cancel();
    };
  }

  lock(mutex: Mutex): Promise<() => void> {
    return new Promise((resolve) =>
      mutex.take(() => {
        if (this.dead) return mutex.release();
        const unwatch = mutex === this.#world.ipamLock ? this.#watchAddressLock() : undefined;
        const release = () => this.#locks.delete(release) && (unwatch?.(), mutex.release());
        this.#locks.add(release);
        resolve(release);
      }),
    );
  }

  async read<T>(kind: string, list: () => T): Promise<T> {
    if (kind === 'client') this.#look = { at: this.#world.time.now, lookedUp: new Set() };
    await this.#pass('read', '');
    if (this.#world.unreadable.includes(kind)) throw new Error(`${kind} is down`);
    return list();
  }

  /** In the present look, the containers come from a runtime that is not the scheduler's. */
  listsWrongRuntime(): void {
    this.#look.hasWrongRuntime = true;
  }

  /** For a step that makes one call after another: each rests on the look that the step began with. */
  beginStep(signal: AbortSignal): void {
    this.#lookOfStep.set(signal, this.#look);
  }

  /** As the real collectors do, it starts nothing after its deadline. */
  async effect(label: string, signal: AbortSignal, change: () => void): Promise<void> {
    const look = this.#lookOfStep.get(signal) ?? this.#look;
    await this.#pass('before effect', label);
    if (this.dead) return never();
    signal.throwIfAborted();
    if (this.#world.oracle.paused) this.#world.oracle.fail(`began to ${label} after a pause had returned`);
    if (this.#world.oracle.fleet.isInForce('pause', this))
      this.#world.oracle.fail(`began to ${label} while the fleet was paused`);
    this.authority = look;
    change();
    await this.#pass('after effect', label);
  }

  async #write(label: string, change: () => void): Promise<void> {
    await this.#pass('before write', label);
    if (this.dead) return never();
    if (this.#world.disk.full > 0) throw new Error('ENOSPC: no space left on device');
    change();
    await this.#pass('after write', label);
  }

  /**
   * @param owner the one that this request looks up by its ID
   * @param local it goes to this node's own agent, which no partition cuts off
   */
  async ask(reply: () => Reply, owner?: string, local = false): Promise<Reply> {
    const look = this.#look;
    if (this.#holdsAddressLock) this.#world.oracle.fail("asked a server while it held host-local's lock");
    await this.#pass('ask', '');
    if (this.#world.partitioned > 0 && !local) throw new Error('connect ETIMEDOUT');
    if (owner) look.lookedUp.add(owner);
    const answer = reply();
    const { replyMs } = this.#world;
    if (replyMs > 0 && !local) await new Promise<void>((resolve) => this.machine.clock.after(replyMs, resolve));
    return answer;
  }

  /** A call to the store that it reports to. */
  async reach(): Promise<void> {
    if (this.dead) return never();
    const { storeDelayMs } = this.#world;
    if (storeDelayMs > 0) await new Promise<void>((arrive) => this.machine.clock.after(storeDelayMs, arrive));
    if (this.#world.partitioned + this.#world.storeDown === 0) return;
    this.#world.oracle.fleet.wasCutOff = true;
    throw new Error('connect ETIMEDOUT');
  }

  /** Springs the trap that waits at this point, if one does. */
  #pass(point: Point, label: string): Promise<void> | undefined {
    if (this.dead) return never();
    const world = this.#world;
    const index = world.traps.findIndex((trap) => trap.point === point && trap.skip-- === 0);
    if (index < 0) return undefined;
    const [{ does, meanwhile }] = world.traps.splice(index, 1);
    meanwhile?.();
    if (does === 'stall' && point === 'before write') world.host.diskStalledUntil = world.time.now + STALL_MS;
    world.reach(
      'fault',
      typeof does === 'string'
        ? `${does} ${point.replace('read', 'at a listing').replace('ask', 'at a request')}`
        : 'start between two reads',
    );
    if (does === 'crash') world.reach('crash', `${point.split(' ')[0]} ${label}`.trim());
    (point.endsWith('write') ? world.host : world).disturb(does === 'hang' ? 60_000 : 0);
    if (does === 'fail') return Promise.reject(new Error('injected failure'));
    if (does === 'hang') return never();
    if (does === 'stall') return new Promise((resolve) => this.machine.clock.after(STALL_MS, resolve));
    if (does !== 'crash') return void does();
    world.crashed(this);
    return never();
  }
}
