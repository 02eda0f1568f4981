// The part of an agent that speaks to the store, moved one step at a time.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import type { TestContext } from 'node:test';
import { Heartbeat } from '../../pkg/fleet/node-report.ts';
import type { Link, LinkOptions, Store } from '../../pkg/fleet/store.ts';
import type { Following } from '../../pkg/fleet/watcher.ts';
import { systemClock } from '../../pkg/host/clock.ts';
import type { Clock } from '../../pkg/model/clock.ts';
import { EMPTY_LEDGER, type Entry, type Ledger, type Status } from '../../pkg/model/ledger.ts';
import { ownerKey } from '../../pkg/model/owner.ts';
import type { TakenCommand } from '../../pkg/reconcile/audit.ts';
import type { PassResult } from '../../pkg/reconcile/source-planner.ts';
import { withCommands } from '../../pkg/reconcile/store-commands.ts';
import { until } from '../lab/wait.ts';

export const FIRST_SEEN = '2026-03-01T04:00:00.000Z';
export const SHOWN = { verdict: 'Forgotten', releases: ['Brake'], firstSeen: FIRST_SEEN };

export function leak(status: Partial<Status> = {}): Entry {
  return {
    owner: { source: 'nomad', id: randomUUID(), name: 'web.web[0]', namespace: 'default' },
    wait: { seenMs: 60_000, sighted: true, basis: 'forgotten', running: true, braked: false },
    statuses: [
      {
        phase: 'Held',
        reason: 'Forgotten',
        because: 'Brake',
        message: 'the server has no record of it',
        firstSeen: FIRST_SEEN,
        since: FIRST_SEEN,
        resources: [{ kind: 'ip-lease', id: 'nomad/172.26.64.9', detail: '172.26.64.9' }],
        shadows: [],
        releases: SHOWN.releases,
        ...status,
      },
    ],
  };
}

export const ledgerWith = (...entries: Entry[]): Ledger => ({
  ...EMPTY_LEDGER,
  owners: Object.fromEntries(entries.map((entry) => [ownerKey(entry.owner), entry])),
});

/** A watch that ends with its test, and what it has been told: undefined for each success, or else the error. */
export function watching(t: TestContext): Following & { told: unknown[] } {
  const end = new AbortController();
  t.after(() => end.abort());
  const told: unknown[] = [];
  return { clock: systemClock, stop: end.signal, changed: (trouble) => told.push(trouble), told };
}

export class Agent {
  ledger: Ledger;
  readonly taken: TakenCommand[] = [];
  /** Added to its clocks. */
  aheadMs = 0;
  readonly #link: Link;
  readonly #heartbeat: Heartbeat;
  readonly #following: ReturnType<typeof watching>;
  readonly #clock: Clock = {
    ...systemClock,
    wall: () => systemClock.wall() + this.aheadMs,
    monotonic: () => systemClock.monotonic() + this.aheadMs,
  };

  constructor(t: TestContext, store: Store, given: Pick<LinkOptions, 'node'> & Partial<LinkOptions>, ledger: Ledger) {
    const usual = { mode: 'report', version: '1.2.3', sources: ['nomad'], heartbeatMs: 300_000, maxObjects: 100 };
    const options = { ...usual, ...given };
    this.ledger = ledger;
    this.#link = store.link(options, this.#clock);
    this.#heartbeat = new Heartbeat(options);
    this.#following = watching(t);
  }

  async start(): Promise<this> {
    this.#link.follow(this.#following);
    await until('the commands are read', () => this.#following.told.length > 0, 20);
    assert.ifError(this.#following.told[0]);
    await this.pass();
    return this;
  }

  /** Takes in the store's commands, and reports. */
  async pass(): Promise<void> {
    const { ledger, taken } = withCommands(this.ledger, this.#link.commands());
    this.ledger = ledger;
    this.taken.push(...taken);
    this.#heartbeat.passed({ answers: [] } as unknown as PassResult, this.#clock.wall());
    await this.publish();
  }

  async publish(): Promise<void> {
    assert.ifError(await this.#link.publish(this.ledger, this.#heartbeat, this.#following.stop));
  }

  /** Passes until `check` gives something truthy. */
  passUntil<T>(what: string, check: () => Promise<T> | T): Promise<NonNullable<T>> {
    return until(what, () => this.pass().then(check), 20);
  }

  entry({ owner }: Pick<Entry, 'owner'>): Entry {
    return this.ledger.owners[ownerKey(owner)];
  }
}
