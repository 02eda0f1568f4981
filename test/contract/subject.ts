import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import type { TestContext } from 'node:test';
import { promisify } from 'node:util';
import type { Term } from '../../pkg/fleet/election.ts';
import type { NodeState } from '../../pkg/fleet/node-state.ts';
import { isRefusal } from '../../pkg/fleet/refused.ts';
import type { Store } from '../../pkg/fleet/store.ts';
import { systemClock } from '../../pkg/host/clock.ts';
import type { Entry, Ledger } from '../../pkg/model/ledger.ts';
import { decodeLedger } from '../../pkg/reconcile/ledger-format.ts';
import type { LedgerFile } from '../../pkg/reconcile/ledger-store.ts';
import { Agent, ledgerWith } from './agent.ts';

interface Node {
  readonly node: string;
  readonly nodeId: string;
  readonly store: Store;
}

/** One real server, through the shipped rights of each role. */
export interface Subject {
  /** The scheduler has this node, and not the other. */
  readonly here: Node;
  readonly gone: Node;
  readonly operator: Store;
  readonly operatorName: string;
  readonly controller: Store;
  /** Has valid credentials, and no rights on the fleet. */
  readonly nobody: Store;
  /** A name for an election that nobody has won. */
  leaseName(): string;
  /** The server's own count of writes. */
  writes(): Promise<number>;
}

export const GRACE_MS = 60_000;
export const NEVER = new AbortController().signal;
export const isConflict = (error: unknown) => isRefusal(error, 'conflict');

export const run = async (program: string, ...args: string[]) =>
  (await promisify(execFile)(program, args, { maxBuffer: Infinity })).stdout;

export const startAgent = (t: TestContext, { store, ...node }: Node, ...leaks: Entry[]) =>
  new Agent(t, store, node, ledgerWith(...leaks)).start();

export async function nodeIn(store: Store, name = 'here'): Promise<NodeState> {
  const node = (await store.readNodes()).find((one) => one.name === name);
  assert.ok(node, `${name} is in the fleet`);
  return node;
}

export const candidateIn = (store: Store, name: string) =>
  store.candidate({ name, identity: randomUUID(), durationMs: 15_000 }, systemClock);

export function newTerm(): Term & { end(): void } {
  const ended = new AbortController();
  const { signal } = ended;
  return { signal, check: () => signal.throwIfAborted(), end: () => ended.abort(new Error('the term has ended')) };
}

export const ledgerIn = async (file: LedgerFile): Promise<Ledger> => decodeLedger((await file.read())!)!;
