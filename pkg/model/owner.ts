import type { Resource } from './resource.ts';

/** What a scheduler places on a node. Always keyed by its full ID. */
export interface Owner {
  readonly source: string;
  readonly id: string;
  readonly name?: string;
  readonly namespace?: string;
}

/** What an exemption can name, besides a namespace. */
export interface Traits {
  /** Its Nomad job, its Swarm service, or what controls its pod. */
  readonly job?: string;
  readonly labels?: Readonly<Record<string, string>>;
}

/** An owner with what it has on this host. */
export interface Holding {
  readonly owner: Owner;
  readonly resources: readonly Resource[];
  /** Descriptions of live processes that make it running, but that allocgc has no proof to stop. */
  readonly occupants: readonly string[];
}

export const ownerKey = ({ source, id }: Owner): string => `${source}/${id}`;

/** The opposite is dead remains. */
export const isRunning = ({ resources, occupants }: Holding): boolean =>
  occupants.length > 0 || resources.some((resource) => resource.live);

/** The source of a pattern. */
export const UUID = '[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}';
const ONLY_UUID = new RegExp(`^${UUID}$`);

export const isUuid = (text: string | undefined): text is string => ONLY_UUID.test(text ?? '');
