import type { Clock } from '../model/clock.ts';
import type { FleetControl, NodeCommand, Origin, Switch, SwitchName } from '../model/fleet.ts';
import type { Ledger } from '../model/ledger.ts';
import type { LedgerFile } from '../reconcile/ledger-store.ts';
import type { StoreCommands } from '../reconcile/store-commands.ts';
import type { Condition, Leak } from '../report/objects.ts';
import type { Candidate, LeaseOptions, Term } from './election.ts';
import type { Heartbeat, Identity } from './node-report.ts';
import type { NodeState } from './node-state.ts';
import type { Refused } from './refused.ts';
import type { Following } from './watcher.ts';

export interface LinkOptions extends Identity {
  readonly maxObjects: number;
  /** Given by a controller, which has no disk for its ledger. */
  readonly controller?: { readonly graceMs: number };
}

/** One agent's own part of the store. */
export interface Link {
  /** Follows the commands for this node. */
  follow(following: Following): void;
  /** What has been read so far. It never waits. */
  commands(): StoreCommands;
  /**
   * Brings the store's copy of this node up to date, with no write that changes nothing.
   * @param ledger is undefined until a pass has read it
   * @returns a refusal that held up only a part
   */
  publish(ledger: Ledger | undefined, heartbeat: Heartbeat, stop: AbortSignal): Promise<Refused | undefined>;
  /** Makes the report say that its agent has stopped. Only for a store whose reports people read without allocgc. */
  signOff?(): Promise<void>;
}

/** Tells from a later state of the node whether its agent has answered the commands. It may have refused them. */
export type Receipt = (node: NodeState) => boolean;

/** What to type in this store's terms. Each is one command. */
export interface Hints {
  showLeak(leak: Leak): string;
  resume(node: NodeState): string;
  findAgent(node: NodeState): string;
  deleteReport(node: NodeState): string;
}

/**
 * Where the fleet's state is kept: a scheduler's own replicated store.
 *
 * Every read is consistent, and is whole or fails: missing rights never look like an empty fleet. A call throws Refused
 * when the store answered and did not do it. A function that takes a node takes one that this store returned.
 */
export interface Store<N extends NodeState = NodeState> {
  readonly name: 'kubernetes' | 'nomad';
  readonly hints: Hints;

  link(options: LinkOptions, clock: Clock): Link;

  /**
   * In the order of their names.
   * @param purpose to be shown, a node's report and leaks may be a moment apart, as they are in `followNodes`
   */
  readNodes(signal?: AbortSignal, purpose?: 'show'): Promise<N[]>;
  /** Returns a function that gives the latest state, or undefined before the first read. */
  followNodes(following: Following): () => N[] | undefined;
  /** All of them, in order. An approval is refused if the leak is no longer what `shown` says. */
  send(node: N, commands: readonly NodeCommand[], origin: Origin): Promise<Receipt>;

  readControl(signal?: AbortSignal): Promise<FleetControl>;
  followControl(following: Following): () => FleetControl | undefined;
  /** Leaves the other switch as it is. Returns the setting as stored, whose time is later than that of the last one. */
  setSwitch(name: SwitchName, to: Switch): Promise<Switch>;
  /** The caller's name as the store knows it, if it does. */
  whoAmI(): Promise<string | undefined>;

  /** Whether the scheduler still has this node. */
  hasNode(node: N): Promise<boolean>;
  /** By node, what to say about each agent that has ended and waits to be started again, if the scheduler tells. */
  crashedAgents?(): Promise<Map<string, string>>;
  /** Adds the mark of a silent agent, which the agent's next report removes. It is a conflict if that came first. */
  mark(node: N, stale: Condition): Promise<unknown>;
  /** Deletes the node's report and leaks. It is a conflict if its agent has written since. */
  forget(node: N): Promise<unknown>;

  candidate(
    lease: LeaseOptions,
    clock: Clock,
  ): Candidate & {
    /** The ledger that the last leader left, for a term that this candidate has won. */
    inherit(term: Term, graceMs: number): Promise<LedgerFile>;
  };
  /** The same store, which sends nothing once the term has ended. */
  during(term: Term): Store<N>;
}
