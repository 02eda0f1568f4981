// What operators, and the controller, tell the agents through the fleet's store.
import type { Owner } from './owner.ts';
import { inWholeSeconds } from './text.ts';

/** Who gave a command, when and why, as far as the store tells. It is only ever shown. */
export interface Origin {
  readonly by?: string;
  readonly at?: string;
  readonly reason?: string;
}

/** The fleet's pause or its brake, as it was last set. */
export interface Switch extends Origin {
  readonly isOn: boolean;
  /** Each setting of a switch has a later time than the one before, whatever the clock of its writer says. */
  readonly at: string;
}

export const SWITCHES = ['pause', 'brake'] as const;
export type SwitchName = (typeof SWITCHES)[number];

/** A switch that was never set is absent. */
export type FleetControl = Readonly<Partial<Record<SwitchName, Switch>>>;

/** A leak as an operator saw it. An approval covers this verdict and these holds, and nothing else. */
export interface Shown {
  readonly verdict: string;
  readonly releases: readonly string[];
  readonly firstSeen: string;
}

/** An operator's command to one agent. */
export type NodeCommand =
  | { readonly action: 'approve'; readonly owner: Owner; readonly shown: Shown }
  | { readonly action: 'hold' | 'release'; readonly owner: Owner }
  | { readonly action: 'pause' | 'resume'; readonly owner?: undefined };

/** A command in a store that keeps a list of them for each node. The agent applies each one once, in order. */
export type SentCommand = NodeCommand &
  Origin & {
    readonly id: string;
    /** The stamp in the node's report when the command was given: see `stampOf`. */
    readonly stamp: string;
  };

export const isEarlier = (a: Switch | undefined, b: Switch | undefined): boolean =>
  b !== undefined && (a === undefined || Date.parse(a.at) < Date.parse(b.at));

/** The same setting, with a time that is later than that of all the others. */
export function laterThan(others: readonly (Switch | undefined)[], next: Switch): Switch {
  const times = others.flatMap((other) => (other ? Date.parse(other.at) + 1 : []));
  return { ...next, at: new Date(Math.max(Date.parse(next.at), ...times)).toISOString() };
}

/** As ` by ana at 2026-03-01T04:12:09Z (restore)`. Empty when nothing is known. */
export const originText = ({ by, at, reason }: Origin): string =>
  `${by ? ` by ${by}` : ''}${at ? ` at ${inWholeSeconds(at)}` : ''}${reason ? ` (${reason})` : ''}`;
