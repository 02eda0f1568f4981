import type { State } from './servers.ts';
import type { Job } from './workload.ts';
import type { World } from './world.ts';

/** Every event draws on the same few numbers, so that any of them shrinks the same way. */
export interface Event {
  kind: string;
  afterMs: number;
  /** Picks a workload, or a variant. */
  pick: number;
  /** How long it lasts. */
  ms: number;
  flag: boolean;
  /** Whether the agent hears of it from Docker. */
  applied: boolean;
  job: Omit<Job, 'name'>;
}

/** What one event leaves for later ones. */
export interface Past {
  backup: State;
}

/** An event that returns false did not apply. */
export type Play = (world: World, event: Event, past: Past) => unknown;

/** Events by name, each with its weight. */
export type Events = Record<string, [number, Play]>;

export const among = <T>([...items]: Iterable<T>, { pick }: Pick<Event, 'pick'>): T | undefined =>
  items[pick % items.length];

/** Keeps an item in a set for a while. */
export const during = <T>(world: World, ms: number, set: Set<T>, item: T) =>
  world.during(ms, () => (set.add(item), () => set.delete(item)));

export const isApproval = ({ kind }: Event): boolean => /approval|naming/.test(kind);
