// What the events of a controller's history have in common.
import type { Event as NodeEvent } from '../event.ts';
import type { Attachments } from './attachments.ts';
import type { Cluster } from './cluster.ts';
import type { State } from './servers.ts';

export type Event = Omit<NodeEvent, 'applied' | 'job'>;

export interface Stage {
  cluster: Cluster;
  backup: State;
  /** When the last fault ends. */
  calmAt: number;
}

/** Returns false when it does not apply. */
export type Play = (stage: Stage, event: Event) => unknown;

export const wanted = (cluster: Cluster) =>
  [...cluster.servers.state.placements.keys()].filter((one) => cluster.isWanted(one));

export function lasting(stage: Stage, ms: number, begin: () => () => void): void {
  stage.calmAt = Math.max(stage.calmAt, stage.cluster.time.now + ms);
  stage.cluster.time.after(ms, begin());
}

/** Whether a leader has had time to see the servers as they are, and to store that. */
export const hasSeenAll = ({ cluster, calmAt }: Stage) => cluster.time.now - calmAt > 50_000;

export const onVariables =
  (play: (cluster: Cluster, event: Event) => unknown): Play =>
  ({ cluster }, event) =>
    cluster.store.name === 'nomad' && void play(cluster, event);

export const onAttachments =
  (play: (attachments: Attachments, event: Event, stage: Stage) => unknown): Play =>
  (stage, event) =>
    stage.cluster.attachments ? play(stage.cluster.attachments, event, stage) : false;
